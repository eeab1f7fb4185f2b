"""From trained networks to a bundle of checked ONNX graphs, and back."""
