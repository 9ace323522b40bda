"""The whole job on a generated survey."""
