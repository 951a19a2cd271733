"""Pools of equal-sized records, and queues that link them through their first word."""

from olaf_switch.native.memory import Bytes, Struct


class Node(Struct):
    next: "Node | None"


class Queue(Struct):
    head: Node | None
    tail: Node


class Pool(Struct):
    """Hands out the record that was freed last, so that few are ever touched."""

    freed: Node | None
    fresh: Bytes
    fresh_count: int
    record_bytes: int


def fill_pool(pool: Pool, count: int, record_bytes: int) -> Bytes:
    """Runs in Python. Returns the pool's memory, which the caller must keep."""
    memory = Bytes.allocate(count * record_bytes)
    pool.fresh, pool.fresh_count, pool.record_bytes = memory, count, record_bytes
    return memory


def acquire(pool: Pool) -> Node | None:
    node = pool.freed
    if node is not None:
        pool.freed = node.next
    elif pool.fresh_count > 0:
        node = Node(pool.fresh)
        pool.fresh += pool.record_bytes
        pool.fresh_count -= 1
    return node


def release(pool: Pool, record: Struct) -> None:
    Node(record).next = pool.freed
    pool.freed = Node(record)


def push(queue: Queue, record: Struct) -> None:
    node = Node(record)
    node.next = None
    if queue.head is None:
        queue.head = node
    else:
        queue.tail.next = node
    queue.tail = node


def pop(queue: Queue) -> Node | None:
    node = queue.head
    if node is not None:
        queue.head = node.next
    return node
