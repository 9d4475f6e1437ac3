"""The outside world: services that keep a ledger. It shares no code with the kernel, and knows what really happened."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field


class Broken(BaseException):
    """A law does not hold. `law` says which, so that shrinking keeps to one fault."""

    def __init__(self, law, detail):
        super().__init__(f"{law}: {detail}")
        self.law = law


@dataclass(eq=False)
class Entry:
    """One thing that a service did, such as a payment. `builds_on` is the business that its record had seen done."""

    business: str
    spec: object
    key: str
    transaction: str
    builds_on: set
    honours_key: bool
    undo_keys: set = field(default_factory=set)
    undone: bool = False
    final: bool = False
    """Its transaction had completed when it was run again, so the new one's abort leaves it."""


class World:
    """A piece of business is named by its order, row, step and turn, all of which a task reads from its record."""

    def __init__(self, simulation, tell):
        self.simulation, self.tell = simulation, tell
        self.entries = defaultdict(list)
        self.by_key = {}
        self.was_undone = defaultdict(bool)
        """Whether the last thing that a service did to this business was to undo it."""
        self.unheard = set()
        """Business with an attempt whose result may not have reached odf."""
        self.calls = []
        """Those under way, as (business, task, host)."""
        self.in_the_post = Counter()
        """Requests that their sender gave up on, and that have yet to arrive."""
        self.starts = defaultdict(list)
        self.mishaps = 0
        """Deaths, freezes and refused commits, after which any result may be unheard."""
        self.forgetful = False
        """After a restore, odf has forgotten what it did, and only the keys are still promised."""
        self.broken = None

    def fail(self, law, detail):
        """Kept and not raised, since the exception chain would take it for a task's failure."""
        self.broken = self.broken or Broken(law, detail)

    def standing(self, business):
        return [entry for entry in self.entries.get(business, ()) if not entry.undone]

    def may_be_unheard(self, business):
        return business in self.unheard or self.mishaps

    def is_busy(self, business):
        return self.in_the_post[business] or any(name == business and host.alive for name, _, host in self.calls)

    def act(self, entry):
        known = self.by_key.get(entry.key)
        if known and known.business != entry.business:
            self.fail("a key names one effect", f"{entry.business} came with the key of {known.business}")
        elif known and known.honours_key:
            self.tell(f"{entry.business} is a repeat")
            known.transaction = known.transaction if known.final else entry.transaction
        else:
            self._book(entry)

    def _book(self, entry):
        self.tell(f"{entry.business} is DONE by {entry.spec.name}")
        twice = self.standing(entry.business)
        if twice and not self.forgetful and not (entry.spec.step.waives and self.may_be_unheard(entry.business)):
            self.fail("nothing is done twice", entry.business)
        self.entries[entry.business].append(entry)
        self.by_key[entry.key], self.was_undone[entry.business] = entry, False

    def undo(self, business, key, repeatable):
        """Returns the entry that it took back, if any."""
        if any(key in entry.undo_keys for entry in self.entries[business]):
            if not repeatable and not self.forgetful:
                self.fail("nothing is undone twice", business)
            return None
        if not (standing := self.standing(business)):
            if not self.forgetful:
                self.fail("only what stands is undone", business)
            return None
        self.tell(f"{business} is UNDONE")
        standing[-1].undone = self.was_undone[business] = True
        standing[-1].undo_keys.add(key)
        return standing[-1]
