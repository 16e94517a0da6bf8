import pytest
from hypothesis import given
from hypothesis import strategies as st

from labutils.vendors.ascend.rank_table import find_problems


def table():
    def server(n):
        ranks = enumerate((2 * n, 2 * n + 1))
        devices = [
            {"device_id": str(i), "rank_id": str(r), "device_ip": f"192.0.2.{r}"} for i, r in ranks
        ]
        return {"server_id": f"node{n}", "device": devices}

    servers = [server(0), server(1)]
    return {"status": "completed", "version": "1.0", "server_count": "2", "server_list": servers}


@pytest.mark.parametrize(
    ("level", "change", "fault"),
    [
        (0, {"status": "initializing"}, "status must be"),
        (0, {"server_count": 2}, "server_count must be '2'"),
        (1, {"server_id": "node1"}, "node1 is used 2 times"),
        (1, {"server_id": "n" * 65}, "1 to 64"),
        (1, {"device": []}, "needs a"),
        (2, {"rank_id": 0}, "in a string"),
        (2, {"rank_id": "3"}, "unbroken run"),
        (2, {"rank_id": "1"}, "count from 0 to 3"),
        (2, {"device_id": "1"}, "device_id 1 is used"),
        (2, {"device_ip": ""}, "is required"),
        (2, {"device_ip": "192.0.2.3"}, "192.0.2.3 is used"),
        (2, {"device_ip": "192.0.2"}, "not an IP address"),
        (2, {"device_port": "70000"}, "1 to 65535"),
    ],
)
def test_each_fault_is_named(level, change, fault):
    made = table()
    assert find_problems(made) == []
    [made, made["server_list"][0], made["server_list"][0]["device"][0]][level].update(change)
    assert fault in find_problems(made)[0]


ANYTHING = st.recursive(st.none() | st.integers() | st.text("ab"), st.lists)


@given(st.sampled_from(["device_id", "rank_id", "device_ip"]), ANYTHING)
def test_any_wrong_value_is_a_problem_and_no_crash(key, value):
    made = table()
    made["server_list"][1]["device"][1][key] = value
    assert find_problems(made) and find_problems(value)
