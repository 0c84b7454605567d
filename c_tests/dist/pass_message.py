"""Prints a message that a spawned worker put in a queue."""

import multiprocessing

import mapmoor


def work(queue: mapmoor.Queue) -> None:
    queue.put(b"from the worker")


if __name__ == "__main__":
    queue = mapmoor.Queue(1 << 16)
    worker = multiprocessing.get_context("spawn").Process(target=work, args=(queue,))
    worker.start()
    with queue.get(timeout=60) as message:
        print(bytes(message.buf).decode())
    worker.join()
