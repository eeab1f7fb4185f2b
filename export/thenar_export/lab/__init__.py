"""A model trained on a lab's own photos: who is held out, and what is measured on them."""
