import pytest

from kinect_rf.cli import main


@pytest.mark.parametrize("command", main.COMMANDS)
def test_each_help_has_an_example_that_parses(command, capsys):
    _, name, *argv = command.EXAMPLE.split()
    assert main.create_parser().parse_args([name, *argv]).run is command.run
    with pytest.raises(SystemExit):
        main.create_parser().parse_args([name, "--help"])
    assert command.EXAMPLE in capsys.readouterr().out
