"""The Python side of `gnaw trace`: hooks in the code that Inductor generates, and blame."""
