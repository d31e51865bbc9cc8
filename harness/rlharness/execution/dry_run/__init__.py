"""What can be shown of a CUDA environment with no GPU. The `record_` files run inside it."""
