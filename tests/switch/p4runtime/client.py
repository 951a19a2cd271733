"""A bare P4Runtime client, which shows the status codes that a friendlier one would hide."""

import queue

import grpc
from finsy.proto import U128, p4r, p4r_grpc, rpc_code, rpc_status

from tests.switch.p4runtime.messages import CONFIG, entity, frame

TIMEOUT_S = 30


def status_of(call, *arguments, **keywords):
    """The name of the status that a call ends with. For a batch, a list with one for each item."""
    try:
        call(*arguments, **keywords)
    except grpc.RpcError as error:
        packed = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
        details = rpc_status.Status.FromString(packed).details
        errors = [p4r.Error.FromString(detail.value) for detail in details]
        return [rpc_code.Code.Name(item.canonical_code) for item in errors] or error.code().name
    return "OK"


class Client:
    def __init__(self, channel, exchange):
        self.stub = p4r_grpc.P4RuntimeStub(channel)
        self.exchange = exchange
        self.election_id = None
        self._outbox = queue.SimpleQueue()
        self._stream = self.stub.StreamChannel(iter(self._outbox.get, None), timeout=TIMEOUT_S)

    def close(self):
        """Return once the server has seen this client leave."""
        self._outbox.put(None)
        status_of(list, self._stream)

    def send(self, **update):
        self._outbox.put(p4r.StreamMessageRequest(**update))

    def receive(self):
        return next(self._stream)

    def bid(self, election_id, device_id=1, **fields):
        self.election_id = None if election_id is None else U128.encode(election_id)
        self.send(arbitration={"device_id": device_id, "election_id": self.election_id, **fields})
        return self.standing()

    def standing(self):
        """The next arbitration notice, as its status and the primary's election id."""
        notice = self.receive().arbitration
        return rpc_code.Code.Name(notice.status.code), U128.decode(notice.election_id)

    def set_config(self, action="VERIFY_AND_COMMIT", config=CONFIG):
        request = p4r.SetForwardingPipelineConfigRequest(
            device_id=1, election_id=self.election_id, action=action, config=config
        )
        self.stub.SetForwardingPipelineConfig(request, timeout=TIMEOUT_S)

    def get_config(self, response_type="ALL"):
        request = p4r.GetForwardingPipelineConfigRequest(device_id=1, response_type=response_type)
        return self.stub.GetForwardingPipelineConfig(request, timeout=TIMEOUT_S).config

    def write(self, *updates, device_id=1, **fields):
        request = p4r.WriteRequest(
            device_id=device_id, election_id=self.election_id, updates=updates, **fields
        )
        self.stub.Write(request, timeout=TIMEOUT_S)

    def refusal(self, update):
        """The status of a batch of one."""
        status = status_of(self.write, update)
        return status[0] if isinstance(status, list) else status

    def read(self, *queries, device_id=1):
        request = p4r.ReadRequest(device_id=device_id, entities=map(entity, queries))
        replies = self.stub.Read(request, timeout=TIMEOUT_S)
        return [getattr(e, e.WhichOneof("entity")) for reply in replies for e in reply.entities]

    def probe(self, part, key=0, result=0, port=0):
        """The `result` byte that the program leaves in a packet."""
        [(_, output)] = self.exchange(port, frame(part, key, result))
        return output[3]
