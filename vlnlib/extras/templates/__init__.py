"""Rule-based speakers, which describe new street routes by templates, and what they make."""

from vlnlib.registry import built_in

with built_in(__name__):
    from vlnlib.extras.templates.district import with_district
    from vlnlib.extras.templates.district_speaker import DistrictSpeaker
    from vlnlib.extras.templates.speaker import Speaker
    from vlnlib.extras.templates.survey import traffic
    from vlnlib.extras.templates.templated import TEMPLATED
    from vlnlib.extras.templates.touchdown_speaker import TouchdownSpeaker

__all__ = [
    "TEMPLATED", "DistrictSpeaker", "Speaker", "TouchdownSpeaker", "traffic", "with_district",
]  # fmt: skip
