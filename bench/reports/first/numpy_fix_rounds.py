"""Turns survey points into whole degrees and minutes, with their distance from a base camp."""

import sys

import numpy as np
import torch

EARTH_RADIUS_KM = 6371.0
BASE_CAMP = np.array([-2.25, 11.5])


def load_points():
    generator = np.random.default_rng(15)
    return BASE_CAMP + generator.uniform(-4.0, 4.0, size=(16, 2))


def distance_km(points, origin):
    here, there = points * (np.pi / 180.0), origin * (np.pi / 180.0)
    half = np.sin((here - there) / 2.0) ** 2
    chord = half[:, 0] + np.cos(here[:, 0]) * np.cos(there[0]) * half[:, 1]
    return 2.0 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(chord))


def degrees_and_minutes(angles):
    degrees = np.fix(angles)
    return degrees, np.abs(angles - degrees) * 60.0


def tabulate(points, origin):
    degrees, minutes = degrees_and_minutes(points)
    distance = distance_km(points, origin)
    return np.concatenate([degrees, minutes, distance[:, None]], axis=1)


def describe(row):
    latitude, longitude, north, east, distance = row
    return f"{latitude:3.0f}d {north:4.1f}m, {longitude:3.0f}d {east:4.1f}m, {distance:5.1f} km away"


def main():
    points = load_points()
    expected = tabulate(points, BASE_CAMP) if "--check" in sys.argv else None
    table = torch.compile(tabulate)(points, BASE_CAMP)
    for row in table[:4]:
        print(describe(row))
    if expected is not None:
        print("ok" if np.allclose(table, expected) else "wrong-result")


if __name__ == "__main__":
    main()
