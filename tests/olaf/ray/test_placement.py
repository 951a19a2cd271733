import pytest

from olaf.launch.ray.placement import Node, check_fit, choose_hub, needs
from olaf_core.errors import InputError
from olaf_core.experiment.files import validate


def experiment_of(**job):
    return validate({"jobs": [job]}, "the test")


def nodes_of(*resources):
    return [Node(f"n{n}", f"10.0.0.{n}", each) for n, each in enumerate(resources, 1)]


def hub_for(experiment, nodes):
    hub = choose_hub(experiment, nodes, nodes[0])
    check_fit(experiment, nodes, nodes[0], hub)
    return hub.id


def test_only_a_worker_on_cuda_needs_a_gpu():
    (job,) = experiment_of(device="cuda", scaling={"cpus": {"generator": 0}}).jobs
    assert needs(job, "worker") == {"CPU": 1, "GPU": 1}
    assert needs(job, "server") == {"CPU": 1}
    assert needs(job, "generator") == {}


def test_the_switch_goes_where_the_workers_can():
    nodes = nodes_of({"CPU": 64}, {"CPU": 8, "GPU": 4}, {"CPU": 32})
    assert hub_for(experiment_of(device="cuda"), nodes) == "n2"


def test_a_custom_resource_moves_the_switch():
    experiment = experiment_of(scaling={"resources": {"switch": {"edge": 1}}})
    assert hub_for(experiment, nodes_of({"CPU": 64}, {"CPU": 1, "edge": 1})) == "n2"


def test_fractions_fill_a_node_exactly():
    experiment = experiment_of(workers=5, device="cuda", scaling={"gpus": {"worker": 0.1}})
    assert hub_for(experiment, nodes_of({"CPU": 12, "GPU": 1})) == "n1"


def test_generators_that_suit_one_node_are_not_crowded_out_by_workers():
    experiment = experiment_of(generators=3, scaling={"resources": {"generator": {"spot": 1}}})
    assert hub_for(experiment, nodes_of({"CPU": 4, "spot": 9}, {"CPU": 6})) == "n2"


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"workers": 4}, "room for 6 of the 8 workers of CartPole-v1, at 1 CPU each"),
        ({"device": "cuda"}, "room for 0 of the 4 workers of CartPole-v1, at 1 CPU and 1 GPU"),
        ({"generators": 2}, "room for 1 of the 2 generators"),
        ({"scaling": {"cpus": {"worker": 3}}}, "room for 2 of the 4 workers"),
        ({"scaling": {"cpus": {"server": 5}}}, r"this node \(10.0.0.1\) lacks their 5 CPU"),
        ({"scaling": {"resources": {"switch": {"edge": 1}}}}, "no node has 1 CPU and 1 edge"),
    ],
)
def test_a_cluster_that_is_too_small_is_refused_with_what_it_lacks(job, message):
    with pytest.raises(InputError, match=message):
        hub_for(experiment_of(**job), nodes_of({"CPU": 4}, {"CPU": 4}))


@pytest.mark.parametrize(
    ("scaling", "message"),
    [
        ({"cpus": {"workers": 2}}, "did you mean 'worker'"),
        ({"gpus": {"worker": 1.5}}, "give a whole number"),
        ({"resources": {"worker": {"GPU": 1}}}, "keys of their own"),
        ({"min_generators": 3, "max_generators": 2}, "lower it"),
    ],
)
def test_settings_that_ray_could_not_follow_are_refused(scaling, message):
    with pytest.raises(InputError, match=message):
        experiment_of(scaling=scaling)
