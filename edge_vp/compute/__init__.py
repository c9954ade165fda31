"""The kernel decorator, vector instructions, products and the FFT: all that touches Numba's internals."""
