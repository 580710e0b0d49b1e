"""Static INT8 quantisation of a model file. Nothing here needs PyTorch."""
