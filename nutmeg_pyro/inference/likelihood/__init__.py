"""The probability of the annotations, with the discrete latents summed out."""
