"""Arguments, standard streams, exit codes and signals, without a terminal."""

import random
import signal
import subprocess

import pytest

pytestmark = [pytest.mark.core, pytest.mark.tiers("gvisor")]


def test_any_bytes_arrive_unchanged_as_arguments_and_variables(lab):
    words = [b"", b"--", b"--policy", b"a b\n'\"$(x)", bytes(range(1, 256)), b"x" * 100_000]
    result = lab.run("sh", "-c", 'printf "%s\\0" "$@" "$GIVEN"', "sh", *words, flags=["--env", b"GIVEN=a=\xff,b c"])
    assert result.check().stdout_bytes.split(b"\0") == [*words, b"a=\xff,b c", b""]


def test_a_large_binary_stream_passes_and_the_streams_stay_apart(lab):
    data = random.Random(1).randbytes(8 << 20)
    result = lab.run("sh", "-c", "echo before >&2; cat", input=data).check()
    assert result.stdout_bytes == data and result.stderr == "before\n"


def test_output_and_errors_keep_their_order_on_one_pipe(lab):
    result = lab.run("sh", "-c", "for n in $(seq 200); do echo out $n; echo err $n >&2; done", stderr=subprocess.STDOUT)
    assert result.check().stdout == "".join(f"out {n}\nerr {n}\n" for n in range(1, 201))


def test_exit_codes(lab):
    lab.write("plain.txt", "not a program")
    assert [lab.run("sh", "-c", f"exit {code}").status for code in (0, 1, 42, 255)] == [0, 1, 42, 255]
    assert lab.run("sh", "-c", "kill -SEGV $$").status == 128 + signal.SIGSEGV
    assert lab.run("./plain.txt", flags=["--input", "plain.txt"]).status == 126
    assert lab.run("no-such-program").status == 127
    assert lab.run("true", policy="sandbox: {nmae: x}").status == 125
    assert lab.sandboxctl("run", "--no-such-flag", "--", "true").status == 125
    assert lab.sandboxctl("no-such-command").status == 2


def test_signals_reach_the_command(lab):
    signals = [signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2]
    run = lab.start_python(f"""
        import signal
        wanted = {[int(number) for number in signals]}
        signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
        print("up")
        while True:
            print(int(signal.sigwait(wanted)))
    """)
    run.read_line()
    for number in signals:
        run.send_signal(number)
        assert run.read_line() == str(int(number))
    run.terminate()
    assert run.finish().status == 128 + signal.SIGTERM


def test_a_reader_that_leaves_ends_the_writer(lab):
    run = lab.start("yes")
    run.read_line()
    run.stdout.close()
    assert run.wait(60) == 128 + signal.SIGPIPE


def test_output_that_cannot_be_written_is_not_a_success(lab):
    with open("/dev/full", "w") as full:
        result = lab.run("echo", "report", stdout=full)
    assert result.status == 125 and "No space left on device" in result.stderr


def test_the_run_ends_with_its_command_whatever_else_holds_the_streams(lab):
    run = lab.start("sh", "-c", "setsid sleep 600 & echo done")  # Its standard input stays open too.
    assert run.wait(60) == 0 and run.finish().stdout == "done\n"


def test_closed_standard_streams_are_not_mistaken_for_others(lab):
    command = [lab.site.sandboxctl, *lab.run_arguments("sh", "-c", "cat; echo forged; echo forged >&2; exit 7")]
    assert lab.unconfined("sh", "-c", '"$@" <&- >&- 2>&-', "sh", *command).status == 7
    lab.sandboxctl("audit", "verify", "last").check()
