from dart_vtg import Grounding, Moment


def found_in(video, *spans, query="a cat", duration=7200):
    moments = [
        Moment(start_seconds=start, end_seconds=end, score=0.9 - rank / 10)
        for rank, (start, end) in enumerate(spans)
    ]
    return Grounding(
        id="1",
        video=str(video),
        query=query,
        duration_seconds=duration,
        found=True,
        moments=moments,
    )
