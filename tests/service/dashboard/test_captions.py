import uuid

import numpy as np
import pytest

from service.dashboard.captions import best_caption
from tests.service.dashboard.pages import three_groups

RNG = np.random.default_rng(0)
GROUP = np.arange(300) % 3
FILLERS = ["please", "help", "today", "again", "quickly", "thanks", "urgent", "yesterday"]
AGENTS = [
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_0 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
]
TOPICS = ["my card was declined", "where is the refund", "reset that password"]
COLUMNS = {
    "place": np.array(["Airport", "Harbour", "Zoo"])[GROUP],
    "driver": RNG.choice(["Anna Maria de la Cruz", "Jan van der Berg", "Li Wei Chen"], 300),
    "agent": RNG.choice(AGENTS, 300),
    "ticket": [f"{TOPICS[g]} {' '.join(RNG.choice(FILLERS, 2))}" for g in GROUP],
    "chinese": np.array(["我的银行卡被拒绝了", "退款在哪里", "请重置密码"])[GROUP],
    "key": [str(uuid.UUID(bytes=RNG.bytes(16))) for _ in GROUP],
    "zone": GROUP,
}


@pytest.mark.parametrize(
    ("offered", "best", "telling"),
    [
        ("driver key zone place", "place", True),
        ("agent place key ticket", "ticket", True),
        ("agent driver chinese", "chinese", True),
        ("zone key driver", "driver", False),
        ("zone", "zone", False),
        ("", None, False),
    ],
)
def test_the_caption_is_the_text_that_neighbours_share(offered, best, telling):
    attributes = {name: np.array(COLUMNS[name]).tolist() for name in offered.split()}
    assert best_caption(attributes, three_groups()) == (best, telling)
