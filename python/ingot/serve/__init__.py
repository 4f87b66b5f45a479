"""`ingot serve`: writes a model repository, and starts Triton Inference Server on it."""
