"""Scout's own ways of reading an instruction."""

from torch import Tensor, nn

from vlnlib.models import InstructionEncoder, Reading

HEADS = 4


class WithSelfAttention(nn.Module):
    """An LSTM, and then one layer of a transformer, in which each word attends to all the others."""

    def __init__(self, text: InstructionEncoder, dropout: float) -> None:
        super().__init__()
        self.text, self.width = text, text.width
        self.layer = nn.TransformerEncoderLayer(
            self.width, HEADS, 2 * self.width, dropout / 2, batch_first=True, norm_first=True
        )
        for last in (self.layer.self_attn.out_proj, self.layer.linear2):
            nn.init.zeros_(last.weight)  # so at first the layer changes next to nothing

    def forward(self, tokens: Tensor, lengths: Tensor) -> Reading:
        words, padding, summary = self.text(tokens, lengths)
        return Reading(self.layer(words, src_key_padding_mask=padding), padding, summary)
