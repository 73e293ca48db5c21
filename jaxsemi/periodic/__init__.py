"""A periodic signal in semimartingale noise (Pchelintsev and Pergamenshchikov, 2019)."""
