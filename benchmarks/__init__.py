"""The speed benchmark, and the plain baseline that it and the tests compare vlnlib with."""
