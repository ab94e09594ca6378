"""PyTorch extensions: sources whose host functions take and return `torch::Tensor`."""
