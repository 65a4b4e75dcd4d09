from clinie.cli.app import register_command
from clinie.cli.options import FormatOption, OutputFormat, ProjectOption, open_selected_project
from clinie.cli.output import print_message, print_rows, track_progress
from clinie.common.errors import ClinieError


@register_command("verify", "clinie verify")
def run_verification(form: FormatOption = OutputFormat.table, project: ProjectOption = None) -> None:
    """Check that the directory is whole, and search it for known identifiers.

    The exit status is 1 if anything is damaged, or if an identifier is found outside private/.
    """
    from clinie.common.messages import format_count
    from clinie.pipeline.verification import VerificationFinding, verify_project

    with open_selected_project(project) as study:
        findings, was_searched = list(verify_project(study, track_progress)), study.has_private_store
    if findings or form is not OutputFormat.table:
        print_rows((finding._asdict() for finding in findings), VerificationFinding._fields, form)
    if findings:
        remedy = (
            "Mask them with `clinie mask always TERM` and `clinie run`." if findings[0].problem == "identifier" else ""
        )
        raise ClinieError(f"Found {format_count(len(findings), 'problem')}. {remedy}")
    searched = "no known identifier is outside private/" if was_searched else "without private/, no identifier is known"
    print_message(f"The directory is whole, and {searched}.")
