"""The paper's four neural networks, trained in batches with SIMD kernels."""
