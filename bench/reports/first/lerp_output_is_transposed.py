"""Blends a sideways scan into a photograph and measures the brightness of each strip."""

import sys

import torch

HEIGHT, WIDTH, STRIPS = 12, 20, 4
OPACITY = 0.8


def load_pictures():
    generator = torch.Generator().manual_seed(6)
    photo = torch.rand(3, HEIGHT, WIDTH, generator=generator)
    scan = torch.rand(3, WIDTH, HEIGHT, generator=generator)
    return photo, scan


def to_linear(picture):
    return picture.clamp(0.0, 1.0).pow(2.2)


def white_balance(picture):
    means = picture.mean(dim=(1, 2), keepdim=True)
    return picture * (means.mean() / means)


def compose(photo, scan):
    base = white_balance(to_linear(photo))
    overlay = to_linear(scan).transpose(1, 2)
    blend = torch.lerp(base, overlay, OPACITY)
    clipped = (blend > 0.9).float().mean()
    return blend, clipped


def strip_brightness(picture):
    return picture.view(3, STRIPS, -1).mean(dim=(0, 2))


def develop(compose):
    blend, clipped = compose(*load_pictures())
    return torch.cat([strip_brightness(blend), clipped.reshape(1)])


def main():
    expected = develop(compose) if "--check" in sys.argv else None
    figures = develop(torch.compile(compose))
    print("strips:", [round(value, 3) for value in figures[:STRIPS].tolist()])
    print(f"clipped: {figures[-1]:.1%}")
    if expected is not None:
        print("ok" if torch.allclose(figures, expected, atol=1e-4) else "wrong-result")


if __name__ == "__main__":
    main()
