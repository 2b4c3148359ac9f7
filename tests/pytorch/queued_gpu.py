"""A stand-in for torch.cuda whose kernels run behind the host's back, as a real stream's do.

It refuses what a recorder must never do: wait for the device, read an event that has not ended, query anything
while a graph is being captured, or free an event in a forked process. No figure from it is a GPU's.
"""

import contextlib
import ctypes
import os
import time

import torch

MOST_AHEAD = 0.3  # seconds of work, after which a launch blocks


class Stream:
    capturing = False

    def __init__(self):
        self.free_at = 0.0

    def launch(self, seconds):
        self.free_at = max(self.free_at, time.monotonic()) + seconds
        time.sleep(max(self.free_at - time.monotonic() - MOST_AHEAD, 0))

    def drain(self):
        time.sleep(max(self.free_at - time.monotonic(), 0))

    def query(self):
        assert not Stream.capturing
        return self.free_at <= time.monotonic()


class Event:
    made = 0

    def __init__(self, enable_timing=False):
        assert enable_timing
        Event.made += 1
        self.process = os.getpid()

    def __del__(self):
        if os.getpid() != self.process:
            os.abort()

    def record(self, stream):
        assert not Stream.capturing
        self.time = max(stream.free_at, time.monotonic())

    def query(self):
        assert not Stream.capturing
        return self.time <= time.monotonic()

    def elapsed_time(self, later):
        assert self.query() and later.query()
        return 1000 * (later.time - self.time)


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    device = torch.device("cuda", 0)


class Driver:
    """It shows the first GPU of the stand-in for NVML."""

    def cuDeviceGet(self, _handle, _index):
        return 0

    def cuDeviceGetPCIBusId(self, address, _size, _handle):
        address.value = b"0000:1A:00.0"
        return 0

    def cuDeviceGetUuid_v2(self, _uuid, _handle):
        return 1


class QueuedGpu:
    def __init__(self):
        self.stream = Stream()
        torch.cuda.current_stream = lambda _device=None: self.stream
        torch.cuda.is_current_stream_capturing = lambda: Stream.capturing
        torch.cuda.get_device_name = lambda _index: "queued stand-in"
        torch.cuda.Event = Event
        torch.cuda.synchronize = None
        torch.version.cuda = "stand-in"
        load = ctypes.CDLL
        ctypes.CDLL = (
            lambda name, *more, **named: Driver() if name == "libcuda.so.1" else load(name, *more, **named)
        )

    def put(self, tensor):
        return tensor

    def work(self, seconds):
        self.stream.launch(seconds)

    def wait(self):
        self.stream.drain()

    def as_loss(self, loss):
        return loss.as_subclass(OnGpu)

    @contextlib.contextmanager
    def capture(self):
        self.wait()
        Stream.capturing = True
        yield
        Stream.capturing = False

    def events_made(self):
        return Event.made
