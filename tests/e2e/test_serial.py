"""serial: addresses, with ptys for devices."""

import fcntl
import platform
import socket
import struct
import termios

from support import build, datagrams, net, procfs, serving, transports
from support.case import Case
from support.data import payload
from support.devices import Device, need_pyserial
from support.process import PIPE
from support.transports import CLEAN, assert_ends
from support.tunnels import TunnelCase
from support.waiting import Background

ALL_BYTES = bytes(range(256))


class SerialCase(Case):
    def setUp(self):
        super().setUp()
        self.device = Device(self)

    def assert_passes(self, sender, receiver, data=b"ping"):
        task = Background(sender.sendall, data)
        self.assert_same(net.read_exactly(receiver, len(data)), data)
        task.result()

    def open_line(self, *args, address=None):
        process = self.start(*args, address or self.device.address, stdin=PIPE)
        self.device.wait_raw(process)
        return process


class Server(SerialCase):
    def test_every_byte_passes_and_an_answer_follows_the_clients_eof(self):
        def check(transport):
            device = Device(self)
            _, client = transports.listening(self, transport, "relay", device.address)
            data = ALL_BYTES + payload(200_000)
            self.assert_passes(client.stream, device.port, data)
            self.assert_passes(device.port, client.stream, data)
            client.finish()
            device.port.sendall(b"answer")
            assert_ends(self, client, b"answer", CLEAN)

        self.check_each(check, [(name,) for name in transports.available()])

    def test_clients_take_turns(self):
        process = self.listen("--workers", 2, "--json", "relay", self.device.address)
        first = self.connect(process.port)
        self.assert_passes(first, self.device.port)
        second = self.connect(process.port)
        second.sendall(b"second")
        self.assert_passes(first, self.device.port, b"still the first")
        self.assertTrue(procfs.is_idle(process))
        first.shutdown(socket.SHUT_WR)
        self.assertEqual(net.read_to_end(first), (b"", "eof"))
        self.assertEqual(net.read_exactly(self.device.port, 6), b"second")
        serving.wait_totals(process, accepted=2, failed=0, bytes_in=25)

    def test_an_unplugged_device_resets_its_client_and_is_opened_afresh(self):
        process = self.listen("relay", self.device.address)
        client = self.connect(process.port)
        self.assert_passes(client, self.device.port)
        self.device.unplug()
        self.assertEqual(net.read_to_end(client), (b"", "reset"))
        process.wait_err("the device is gone")
        self.assertFalse(serving.is_served(process.port))
        process.wait_err("can't open serial:.*No such file")
        self.device.plug_in()
        self.assert_passes(self.connect(process.port), self.device.port)

    def test_wait_holds_a_client_until_the_device_is_plugged_in(self):
        self.device.unplug()
        down = f"{net.LOOPBACK}:{self.free_port()}"
        process = self.listen("--wait", "20s", "relay", down, self.device.address)
        client = self.connect(process.port)
        process.wait_err("can't open serial:.*No such file")
        self.device.plug_in()
        self.device.wait_raw(process)
        self.assert_passes(client, self.device.port)

    def test_lines_are_datagrams(self):
        process = self.start("--lines", "-l", f"udp://{net.LOOPBACK}:0", "relay",
                             self.device.address)
        client = datagrams.client(self, process.port)
        client.send(b"ask")
        self.assertEqual(net.read_through(self.device.port), b"ask\n")
        self.device.port.sendall(b"one\ntwo\n")
        self.assertEqual(datagrams.receive(client, 2), [b"one\n", b"two\n"])

    def test_a_bare_port_means_loopback(self):
        process = self.start("-l", "0", "relay", self.device.address)
        process.wait_err("on loopback only, since its target is a device")
        self.assertIn(f"relay to {self.device.address}", process.err)


class BehindATunnel(SerialCase, TunnelCase):
    def test_clients_take_turns(self):
        hub, _ = self.tunnel("relay", self.device.address)
        first = self.connect(hub.port)
        self.assert_passes(first, self.device.port)
        second = self.connect(hub.port)
        second.sendall(b"second")
        self.assertEqual(net.exchange(first, b""), b"")
        self.assertEqual(net.read_exactly(self.device.port, 6), b"second")


class Stdio(SerialCase):
    def test_it_ends_once_the_answer_to_stdin_is_over(self):
        process = self.start("-v", "--hexdump", self.device.address, stdin=b"AT\r")
        self.assertEqual(net.read_exactly(self.device.port, 3), b"AT\r")
        self.device.port.sendall(b"OK\r\n")
        self.assert_status(process, 0)
        self.assertEqual(process.out, b"OK\r\n")
        self.assertIn(f"Connection to {self.device.address} succeeded!", process.err)
        self.assertIn("41 54 0d", process.err)

    def test_with_an_empty_stdin_it_listens_until_the_device_goes(self):
        process = self.start(self.device.address)
        self.device.wait_raw(process)
        self.assertTrue(procfs.is_idle(process, 1.3))
        self.device.port.sendall(b"late")
        process.wait_out(b"late")
        self.device.unplug()
        self.assert_fails(process, 6, self.device.address, "the device is gone")

    def test_all_is_written_before_it_quits(self):
        data = payload(300_000)
        process = self.start("-q0", self.device.address, stdin=data)
        self.assert_same(net.read_exactly(self.device.port, len(data)), data)
        self.assert_status(process, 0)


class Settings(SerialCase):
    def test_rate_frame_and_flow_control_are_set_and_cleared(self):
        flags = termios.CSTOPB | termios.CRTSCTS
        for words, speed, expected in [("9600,8n2,rtscts", termios.B9600, flags),
                                       ("57600", termios.B57600, 0)]:
            self.assert_status(self.aerelay("-q0", f"serial:{self.device.path},{words}"), 0)
            _, _, control, _, *speeds, _ = self.device.modes()
            self.assertEqual((control & flags, speeds), (expected, [speed, speed]))

    def test_a_rate_that_has_no_name(self):
        build.need_linux()
        build.need(platform.machine() in ("x86_64", "aarch64"), "needs the common termios2")
        build.need(not build.is_static(), "musl-gcc has no kernel headers")
        self.open_line(address=f"serial:{self.device.path},250000")
        tcgets2 = 0x802C542A
        modes = fcntl.ioctl(self.device.line.fd, tcgets2, bytes(44))
        self.assertEqual(struct.unpack("2I", modes[36:]), (250000, 250000))

    def test_a_frame_that_the_driver_drops_is_refused(self):
        build.need_linux()
        self.assert_fails(self.aerelay(f"{self.device.address},7E1"), 1, "doesn't take 7E1")

    def test_it_is_locked_while_it_is_open_and_no_longer(self):
        script = "import serial, sys; serial.Serial(sys.argv[1], exclusive=True)"
        opener = [need_pyserial(), "-c", script, self.device.path]
        process = self.open_line()
        self.assert_fails(self.aerelay(f"serial:{self.device.path},300"), 1, "it is in use")
        self.assertEqual(self.device.modes()[4], termios.B115200)
        self.assert_status(self.spawn(*opener), 1)
        process.stop()
        self.assert_status(self.spawn(*opener), 0)

    def test_what_is_no_serial_line(self):
        self.assert_fails(self.aerelay(f"serial:{self.file('plain')},9600"), 1, "not a serial line")

    def test_mistakes(self):
        for words, cause in [("serial:", "needs a device and a rate"),
                             ("serial:./x", "needs a device and a rate"),
                             ("serial:./x,0", "needs a device and a rate"),
                             ("serial:./x,9600,9N1", "'9N1'"),
                             ("serial:./x,9600,8N1,7E1", "'7E1'"),
                             ("serial:./x,9600,", "after the rate"),
                             (f"serial:{'x' * 300},9600", "too long"),
                             ("-l serial:./x,9600", "leave -l out"),
                             ("-z serial:./x,9600", "-z"),
                             ("tls://serial:./x,9600", "no scheme"),
                             ("-x localhost serial:./x,9600", "can't reach serial:"),
                             ("-x serial:./x,9600 localhost:1", "plain TCP"),
                             ("--max-conns 2 -l 0 relay serial:./x,9600", "one client at a time")]:
            with self.subTest(words[:40]):
                self.assert_fails(self.aerelay(*words.split()), 2, cause)

    def test_a_host_may_still_be_called_serial(self):
        self.assert_fails(self.aerelay("-n", "serial:2000"), 3, "serial")
        self.assert_status(self.aerelay("--dry-run", "-z", "serial:2000-2001"), 0)
