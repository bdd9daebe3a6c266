"""The Python parts of the backends that have any; see src/harness/backend.h."""
