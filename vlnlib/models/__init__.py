"""Plain `nn.Module`s that know tensors only.

Shapes: B episodes, T steps, L words, V views, K moves. STOP is action K, after the moves.
"""
