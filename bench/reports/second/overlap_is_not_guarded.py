"""Mixes pairs of audio clips, first from two tapes and then from overlapping parts of one."""

import sys

import torch

SAMPLES, TAPE = 32, 64


def record(pitch):
    return torch.sin(torch.arange(TAPE) * pitch) * torch.linspace(1.0, 0.4, TAPE)


def loudness(clip):
    return 10.0 * (clip.square().mean() + 1e-8).log10()


def mix(voice, backing, fade):
    voice.mul_(fade)
    blend = torch.tanh(voice + 0.6 * backing)
    return blend - blend.mean(), loudness(voice)


def produce(mix):
    fade = torch.linspace(1.0, 0.1, SAMPLES)
    first, second, third = record(0.3), record(0.7), record(0.5)
    duet, _ = mix(first[:SAMPLES], second[8 : 8 + SAMPLES], fade)
    echo, _ = mix(third[:SAMPLES], third[8 : 8 + SAMPLES], fade)
    return torch.stack([duet, echo])


def main():
    expected = produce(mix) if "--check" in sys.argv else None
    tracks = produce(torch.compile(mix))
    for name, track in zip(("duet", "echo"), tracks, strict=True):
        print(f"{name}: {loudness(track):.2f} dB")
    if expected is not None:
        print("ok" if torch.allclose(tracks, expected, atol=1e-4) else "wrong-result")


if __name__ == "__main__":
    main()
