"""Each paper's ideas on the other paper's task."""

from vlnlib.recipes import l2stop, press

l2stop.variant("l2stop-sampling", "ARC + L2STOP, sampled", epsilon=press.EPSILON)
l2stop.variant(
    "l2stop-pretrained", "ARC + L2STOP, pretrained", encoder="street-bert", word_width=128
)
press.variant("press-l2stop", "LSTM + L2STOP", encoder="lstm", head="l2stop", stop_weight=20.0)
press.variant("press-two-branches", "LSTM + two branches", encoder="lstm", head="l2stop")
press.wide("wide-l2stop", "wide: LSTM + L2STOP", encoder="lstm", head="l2stop", stop_weight=20.0)
