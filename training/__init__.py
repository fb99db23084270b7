"""Historical features to a tuned LSTM in an ONNX file."""
