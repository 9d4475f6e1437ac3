"""Which manual tasks an account sees, and which it may act on. Pages, the API, exports and mails all ask here."""

from odf.app import ManualTaskInfo, NotFound, Odf, TaskFilters
from odf.core import UsageError
from odf.manual.request import fold
from odf_console.book import Account


def visible(account: Account) -> TaskFilters:
    """A clerk sees their teams' tasks and their own. One for no team is the operators'."""
    return {"teams": account.teams, "teamless": False, "user": account.name} if account.role == "clerk" else {}


def to_do(account: Account) -> TaskFilters:
    """Those that it could answer now. For a viewer, who answers none, it is all."""
    if not account.answers:
        return {}
    own: TaskFilters = {"teams": account.teams} if account.role == "operator" else visible(account)
    return {**own, "user": account.name, "answerable": True}


def count_tasks(odf: Odf, account: Account) -> int:
    """As many as its inbox lists."""
    return odf.count_tasks(**to_do(account))


def holds(account: Account, task: ManualTaskInfo) -> bool:
    return fold(task.assignee or "") == fold(account.name)


def serves(account: Account, task: ManualTaskInfo) -> bool:
    """Whether the task is its business, whoever has it now."""
    is_member = not set(map(fold, task.teams)).isdisjoint(map(fold, account.teams))
    is_anyones = not task.teams and account.role != "clerk"
    return account.role == "admin" or is_member or is_anyones or holds(account, task)


def find_task(odf: Odf, account: Account, id: str) -> ManualTaskInfo:
    """To a clerk, another's task looks just like one that doesn't exist."""
    if account.role != "clerk":
        return odf.task(id)
    try:
        if serves(account, task := odf.task(id)):
            return task
    except UsageError:
        pass
    raise NotFound("none of your teams' manual tasks has this id")


def obstacle(account: Account, task: ManualTaskInfo) -> str | None:
    """Why its role or teams keep it from the task. Assignees and four eyes are checked with the action itself."""
    if not account.answers:
        return "a viewer can't answer manual tasks"
    return None if serves(account, task) else f"only members of {' or '.join(task.teams)} can answer this"


def may_hand_on(account: Account, task: ManualTaskInfo) -> bool:
    """A clerk can't take a task away from a colleague."""
    return not obstacle(account, task) and (account.role != "clerk" or not task.assignee or holds(account, task))
