"""The training loop, its loader, optimizers, weights and run folders. It knows no method."""
