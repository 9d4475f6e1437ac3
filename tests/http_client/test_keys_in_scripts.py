from http_server import HttpServer
from odf_http import Http

from odf.core import hookimpl

MODEL = """<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL">
  <process id="pay" isExecutable="true">
    <startEvent id="start"/>
    <sequenceFlow sourceRef="start" targetRef="post"/>
    <scriptTask id="post"><script>
      BankLingo.ExecuteCommand("Post", {line: 1});
      BankLingo.ExecuteCommand("Post", {line: 2});
    </script></scriptTask>
  </process>
</definitions>"""


def test_each_command_of_a_script_has_its_own_key_and_keeps_it_on_a_retry(start, tmp_path):
    class Commands:
        @hookimpl
        def odf_commands(self):
            return {"Post": lambda line: odf.get(Http).post(server.url, json=line).status_code}

    (tmp_path / "usecase.properties").write_text("code=pay\nerrorHandlingModule=persisting")
    (tmp_path / "pay.bpmn").write_text(MODEL)
    with HttpServer() as server:
        server.replies = [200, 503]
        odf = start(tmp_path, plugins=[Commands()])
        odf.submit("pay", [{}])
        odf.run_until_idle()
        odf.retry(odf.errors()[0].id)
        odf.run_until_idle()
    first, second, again = server.calls
    assert first.key != second.key == again.key
