"""Import paths of earlier releases, which programs and stored cases may name."""
