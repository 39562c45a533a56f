"""Reaching into an application that runs in this process, and describing a stream in full."""

VIEWS = (
    *("", "/clusters", "/clusters?model=kmeans", "/micro-clusters", "/tree"),
    *("/events", "/outliers", "/incidents", "/history", "/points", "/windows"),
)


def services(client):
    return client.app_state["services"]


def snapshot(client):
    """Take a snapshot of every stream in memory."""
    client.portal.call(services(client).streams.close)


def forget(client):
    """Drop every stream from memory without a snapshot, as a crash does."""
    services(client).streams._live.clear()


def tidy(client):
    """Do the housekeeping now. Returns the names of the streams that stay in memory."""
    client.portal.call(services(client).streams.tidy)
    return set(services(client).streams._live)


def portrait(stream):
    """All that the API says of a stream, but for its name."""
    answers = {}
    for view in VIEWS:
        response = stream.client.get(stream.path + view)
        assert response.status_code == 200, response.text
        answers[view] = response.json()
    del answers[""]["name"]
    return answers
