import base64
import io
from xml.etree.ElementTree import fromstring

import numpy as np
from PIL import Image

from dart_vtg import Grounding, Moment
from tests.support.clips import number_of, write_numbered


def test_a_result_shows_its_timeline_and_frames_and_keeps_text_as_text(tmp_path):
    video, query = write_numbered(tmp_path / "v.mp4", 8), "<script>x</script>"
    moments = [Moment(start_seconds=2, end_seconds=6, score=0.9)]
    result = Grounding(
        id="1", video=str(video), query=query, duration_seconds=8, found=True, moments=moments
    )
    page = fromstring(result._repr_html_().replace("<br>", "").replace('px">', 'px"/>'))
    assert page.find(".//b").text == query
    assert "left:25.00%;width:50.00%" in page.find(".//*[@class='timeline']/div").get("style")
    files = (base64.b64decode(one.get("src").partition(",")[2]) for one in page.iter("img"))
    pictures = (np.asarray(Image.open(io.BytesIO(file))) for file in files)
    assert list(map(number_of, pictures)) == [62, 87, 112, 137]
    video.unlink()
    assert "<img" not in result._repr_html_()
