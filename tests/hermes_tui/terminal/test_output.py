import os
import threading
import tty

from hermes_tui.terminal.output import Output


def test_what_a_full_terminal_cannot_take_follows_in_order_and_nothing_blocks():
    master, slave = os.openpty()
    tty.setraw(slave)
    texts = ["first", "語" * 200_000, "last"]
    with open(master, "rb") as screen, open(slave, "w", encoding="utf-8") as file:
        (output := Output(file)).open()
        assert [output.offer(text) for text in texts[:2]] == [True, False]
        shown = screen.read(3000)  # there is room again, but the long text is ahead
        assert not output.offer(texts[2])
        (thread := threading.Thread(target=lambda: [output.write("") for _ in range(2)])).start()
        shown += screen.read(len("".join(texts).encode()) - len(shown))
        thread.join()
        assert shown.decode() == "".join(texts)
        assert output.offer("direct again") and os.get_blocking(slave)
        output.close()


def test_a_file_that_is_no_terminal_gets_all_through_the_thread(tmp_path):
    with (tmp_path / "errors").open("w", encoding="ascii") as file:
        (output := Output(file)).open()
        assert not output.offer("é")
        output.write("")
    assert (tmp_path / "errors").read_text() == r"\xe9"
