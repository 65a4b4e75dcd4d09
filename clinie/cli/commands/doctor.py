from clinie.cli.app import register_command
from clinie.cli.options import FormatOption, OutputFormat
from clinie.cli.output import print_message, print_rows
from clinie.common.errors import ClinieError


@register_command("doctor", "clinie doctor")
def run_doctor(form: FormatOption = OutputFormat.table) -> None:
    """Check the installation.

    Each OCR engine reads a printed line. The exit status is 1 if anything that the defaults need is broken.
    """
    from clinie.deployment.doctor import check_installation

    checks = list(check_installation())
    rows = (
        {"check": name, "state": "ok" if is_working else "BROKEN" if is_required else "optional", "detail": detail}
        for name, is_working, is_required, detail in checks
    )
    print_rows(rows, ["check", "state", "detail"], form)
    if broken := [check.name for check in checks if check.is_required and not check.is_working]:
        raise ClinieError(f"Broken: {', '.join(broken)}. Install clinie again in a new virtual environment.")
    print_message("Everything that the defaults need works.")
