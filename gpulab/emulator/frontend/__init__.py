"""Makes CUDA into C++ that the host compiler builds: the rewriter and stand-in headers."""
