"""Convolution, alone and fused with ReLU and pooling."""
