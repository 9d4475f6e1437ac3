"""Runs one page's examples in the current folder, by the rules at the top of test_docs.py."""

import ast
import atexit
import os
import re
import shlex
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from types import ModuleType

BLOCK = re.compile(r"(?m)^(?: *<!-- (?P<note>.*) -->\n)? *```(?P<language>\w*).*\n(?P<code>(?s:.*?))^ *```$")
PATH_COMMENT = re.compile(r"# ([\w-]+(?:/[\w-]+)*\.[a-z]+)\n")
VARYING = re.compile(r"(\.\.\.|\b[0-9a-f]{8}\b|\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|[\d.]+ s\b|\s+)")
PROGRAMS = {"odf": ["-m", "odf.cli"], "pytest": ["-m", "pytest", "-p", "no:cacheprovider"]}
PATIENCE = 60


class Page:
    def __init__(self, path):
        self.path, self.text, self.folder = path, path.read_text("utf-8"), Path.cwd()
        self.namespace = vars(sys.modules.setdefault("example", ModuleType("example")))
        self.ids, self.job = {}, None
        self.modules = set()

    def run(self):
        sys.path[0] = str(self.folder)
        for block in BLOCK.finditer(self.text):
            note, code = block["note"] or "", textwrap.dedent(block["code"])
            placed = "\n" * self.text.count("\n", 0, block.start("code")) + code  # tracebacks name the page's line
            if note.startswith("not run: "):
                self.check_imports(placed if block["language"] == "python" else "")
            elif named := re.fullmatch(r"file: (.+)", note) or PATH_COMMENT.match(code):
                self.write(Path(named[1]), code)
            elif block["language"] == "python":
                exec(compile(placed, self.path, "exec"), self.namespace)
            elif block["language"] == "console":
                for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", code):
                    self.type(command, shown)
        if self.modules:
            script = "".join(f"__import__({name!r})\n" for name in sorted(self.modules))
            subprocess.run([sys.executable, "-c", script], cwd=self.folder, check=True)

    def check_imports(self, code):
        imports = [node for node in ast.parse(code, self.path).body if isinstance(node, ast.Import | ast.ImportFrom)]
        exec(compile(ast.Module(imports, []), self.path, "exec"), self.namespace)

    def write(self, path, code):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(code, "utf-8")
        if path.suffix == ".py":
            self.modules.add(".".join(path.with_suffix("").parts).removesuffix(".__init__"))

    def type(self, command, shown):
        program, *arguments = [self.ids.get(word, word) for word in shlex.split(command, comments=True)]
        if program == "cd":
            os.chdir(arguments[0])
        elif program == "export":
            os.environ.update(argument.split("=", 1) for argument in arguments)
        elif program == "kill":
            self.job.terminate()
            assert self.job.wait(PATIENCE) == 0, "the command in the background has failed"
            self.job = None
        else:
            assert program in PROGRAMS, f"this can't run in a console block, so show it as sh: {command}"
            self.launch(command, [sys.executable, *PROGRAMS[program], *arguments], shown)

    def launch(self, command, words, shown):
        own = {"XDG_DATA_HOME": str(self.folder / "data"), "PYTHONDONTWRITEBYTECODE": "1", "PYTHONUTF8": "1"}
        if words[-1] == "&":
            self.job = subprocess.Popen(words[:-1], env=os.environ | own)
            atexit.register(self.job.kill)
            return
        deadline = time.monotonic() + PATIENCE * bool(self.job)
        while True:
            done = subprocess.run(
                words, env=os.environ | own, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
            )
            story = f"$ {command}\n{done.stdout}"
            expected = re.search(r"# exit (\d+)$", command)
            if done.returncode != int(expected[1] if expected else 0):
                assert time.monotonic() < deadline and self.job.poll() is None, f"exit {done.returncode} from\n{story}"
                continue
            if (line := self.first_missing(shown, done.stdout)) is None:
                return
            assert time.monotonic() < deadline, f"'{line}' is not in\n{story}"

    def first_missing(self, shown, output):
        printed = iter(output.splitlines())
        lines = (line for line in map(str.strip, shown.splitlines()) if line not in ("", "..."))
        return next((line for line in lines if not any(self.matches(line, one) for one in printed)), None)

    def matches(self, line, printed):
        parts = VARYING.split(line)
        match = re.fullmatch("".join(map(pattern_of, parts)), printed.strip())
        if match:
            self.ids.update(zip(filter(is_id, parts), match.groups(), strict=True))
        return match


def is_id(part):
    return re.fullmatch(r"[0-9a-f]{8}", part)


def pattern_of(part):
    if not VARYING.fullmatch(part):
        return re.escape(part)
    return (
        ".*" if part == "..." else r"\s+" if part.isspace() else "([0-9a-f]{8})" if is_id(part) else r"[\d:.-]+(?: s)?"
    )


if __name__ == "__main__":
    Page(Path(sys.argv[1])).run()
