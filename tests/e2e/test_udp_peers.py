"""Real UDP programs through a relay."""

import json

from support import net, peers
from support.build import need_program, run_tool
from support.case import Case
from support.serving import Configured


class UdpPeers(Case):
    def relay_both_protocols(self, target_port):
        port = self.free_port()
        Configured(self, [f"-l {scheme}://127.0.0.1:{port} relay {scheme}://127.0.0.1:{target_port}"
                          for scheme in ("tcp", "udp")])
        return port

    def test_dig_resolves_against_dnsmasq(self):
        port = self.relay_both_protocols(peers.dnsmasq(self))
        self.assertEqual(peers.dig(port, "+notcp", "db.test"), "192.0.2.7\n")
        self.assertEqual(peers.dig(port, "+tcp", "db.test"), "192.0.2.7\n")
        self.assertEqual(peers.dig(port, "+notcp", "big.test", "TXT").count("x"), 2000)

    def test_iperf3_runs_in_udp_mode_through_one_port(self):
        iperf3, server_port = need_program("iperf3"), self.free_port()
        server = self.spawn(iperf3, "-s", "-1", "--forceflush", "-B", net.LOOPBACK,
                            "-p", server_port)
        server.wait_out(b"listening")
        report = json.loads(run_tool(
            iperf3, "-c", net.LOOPBACK, "-p", self.relay_both_protocols(server_port), "--json",
            "-u", "-b", "1M", "-l", 1200, "-t", 1))
        self.assertGreater(report["end"]["sum_received"]["bytes"], 20 * 1200)
        self.assertEqual(report["end"]["sum"]["lost_packets"], 0)

    def test_nc_and_socat_talk_to_echo(self):
        port = self.listen("-u", "echo").port
        for program, *args in (["nc", "-u", net.LOOPBACK, port],
                               ["socat", "-t20", "-", f"UDP:{net.LOOPBACK}:{port}"]):
            self.spawn(need_program(program), *args, stdin=b"ping\n").wait_out(b"ping\n")
