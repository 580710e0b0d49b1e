"""Static INT8 quantisation of a model file. Quantising needs no PyTorch."""
