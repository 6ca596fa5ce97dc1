"""`trainer_node`: trains on recordings in a child process, and deploys the model to the classifier."""

import contextlib
import json
import queue
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, fields
from typing import IO, Any, override

from rcl_interfaces.srv import SetParameters
from rclpy.duration import Duration
from rclpy.parameter import Parameter
from std_msgs.msg import Float32, String
from std_srvs.srv import Trigger

from kinect_rf.errors import KinectRfError
from kinect_rf.nodes.managed import ManagedNode
from kinect_rf.nodes.options import NodeOptions
from kinect_rf.nodes.status import ERROR, OK, WARN, Metrics, NodeStatus
from kinect_rf.nodes.subscription import LATCHED_QOS
from kinect_rf.options import declare_option
from kinect_rf.training.request import TrainingRequest

DEPLOY_TIMEOUT_S = 15.0
EXIT_TIMEOUT_S = 10.0  # for a finished training process to release its workers


@dataclass(frozen=True, kw_only=True)
class TrainerOptions(TrainingRequest, NodeOptions):
    start: bool = declare_option(
        False, "Start training at once, without a call to ~/start.", live=False
    )
    exit_when_done: bool = declare_option(
        False, "Exit after one training; with code 1 if it is `failed` or `not deployed`."
    )
    deploy: bool = declare_option(False, "Set the new model on the classifier, unless it is worse.")
    classifier: str = declare_option("classifier", "The name of that classifier node.")


class _TrainingProcess:
    """`python -m kinect_rf.training`, which prints JSON lines and stops when its stdin closes."""

    def __init__(self, request: TrainingRequest) -> None:
        self.request = request
        values = {spec.name: getattr(request, spec.name) for spec in fields(TrainingRequest)}
        self._process = subprocess.Popen(
            [sys.executable, "-m", "kinect_rf.training", json.dumps(values)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._updates = queue.SimpleQueue[dict[str, Any]]()
        threading.Thread(
            target=self._read_updates, args=[self._process.stdout], daemon=True
        ).start()

    def _read_updates(self, stream: IO[str]) -> None:
        update: dict[str, Any] = {"done": 0}
        with stream:
            for update in map(json.loads, stream):
                if "done" not in update:
                    break
                self._updates.put(update)
        if "done" in update:
            update = {"error": "the training process ended early: see the log; restart to resume"}
        # Closing stdin now would kill it before it has released its workers' semaphores.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_TIMEOUT_S)
        self._updates.put(update)

    def take_updates(self) -> dict[str, Any]:
        """Return the newest value of each key that was printed since the last call."""
        updates: dict[str, Any] = {}
        while not self._updates.empty():
            updates |= self._updates.get()
        return updates

    def close(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        self._process.wait()


class TrainerNode(ManagedNode[TrainerOptions]):
    def __init__(self) -> None:
        super().__init__("trainer", TrainerOptions)
        self._progress_publisher = self.create_publisher(Float32, "~/progress", LATCHED_QOS)
        self._status_publisher = self.create_publisher(String, "~/status", LATCHED_QOS)
        self.create_service(Trigger, "~/start", self._on_start)
        self.create_service(Trigger, "~/cancel", self._on_cancel)
        self._training: _TrainingProcess | None = None
        self._deployment: _Deployment | None = None
        self._progress = 0.0
        self._has_finished = False

    @override
    def load_resources(self) -> None:
        self._set_status(NodeStatus(OK, "idle", "set bags and out, then call ~/start"))

    @override
    def start_processing(self) -> None:
        if self.options.start:
            self._on_start(Trigger.Request(), Trigger.Response())

    @override
    def stop_processing(self) -> None:
        self._on_cancel(Trigger.Request(), Trigger.Response())

    @override
    def prepare_change(self, options: TrainerOptions, changed_names: set[str]) -> None:
        options.get_reader_options()  # validates camera

    @override
    def get_status(self) -> NodeStatus:
        return self._status

    @override
    def get_metrics(self) -> Metrics:
        return {"progress": self._progress}

    @override
    def poll_workers(self) -> None:
        if training := self._training:
            updates = training.take_updates()
            if "done" in updates:
                self._set_progress(updates["done"], updates["text"])
            if "verdict" in updates or "error" in updates:
                training.close()
                self._training = None
                self._on_training_result(training.request, updates)
        if self._deployment and (status := self._deployment.poll_result()):
            self._deployment = None
            self._finish_training(status)
        if self._has_finished and self.options.exit_when_done:
            with contextlib.suppress(NotImplementedError):  # in some RMWs
                self._status_publisher.wait_for_all_acked(Duration(seconds=1))
            self.exit_code = int(self._status.level == ERROR)

    def _set_status(self, status: NodeStatus) -> None:
        self._status = status
        self._status_publisher.publish(String(data=f"{status.state}: {status.message}"))

    def _set_progress(self, fraction: float, message: str) -> None:
        self._progress = float(fraction)
        self._progress_publisher.publish(Float32(data=self._progress))
        self._set_status(NodeStatus(OK, "training", message))

    def _finish_training(self, status: NodeStatus) -> None:
        self._set_status(status)
        self._has_finished = True

    def _on_start(self, _request: Any, response: Any) -> Any:
        if not self.is_active:
            response.message = "the node is not active"
        elif self._training or self._deployment:
            response.message = "a training is in progress: cancel it first"
        else:
            options = self.options
            try:
                response.message = (
                    f"training {options.out_path} from {len(options.paths)} recordings"
                )
            except KinectRfError as error:
                response.message = str(error)
                self._finish_training(NodeStatus(ERROR, "failed", response.message))
            else:
                self._training, self._has_finished = _TrainingProcess(options), False
                self._set_progress(0.0, response.message)
                response.success = True
        return response

    def _on_cancel(self, _request: Any, response: Any) -> Any:
        response.success = self._training is not None
        response.message = "call ~/start to resume" if self._training else "nothing is training"
        if self._training:
            self._training.close()
            self._training = None
            self._set_status(NodeStatus(OK, "cancelled", response.message))
        return response

    def _on_training_result(self, request: TrainingRequest, result: dict[str, Any]) -> None:
        if "error" in result:
            self._finish_training(NodeStatus(ERROR, "failed", result["error"]))
        elif result["worse"]:
            message = f"{result['verdict']} The classifier keeps its model."
            self._finish_training(NodeStatus(WARN, "worse", message))
        elif self.options.deploy:
            self._deployment = _Deployment(self, str(request.out_path), result["verdict"])
        else:
            self._finish_training(NodeStatus(OK, "done", result["verdict"]))


class _Deployment:
    """Sets the classifier's `model` parameter, without blocking the executor."""

    def __init__(self, node: TrainerNode, model_path: str, verdict: str) -> None:
        self._node, self._model_path, self._verdict = node, model_path, verdict
        service_name = f"{node.options.classifier}/set_parameters"
        self._client = node.create_client(SetParameters, service_name)
        self._deadline_s = time.monotonic() + DEPLOY_TIMEOUT_S
        self._future: Any = None

    def poll_result(self) -> NodeStatus | None:
        """Return the final status, or None while the request is pending."""
        if self._future is None and self._client.service_is_ready():
            parameter = Parameter("model", value=self._model_path).to_parameter_msg()
            self._future = self._client.call_async(SetParameters.Request(parameters=[parameter]))
        result = self._future.result().results[0] if self._future and self._future.done() else None
        if result is None and time.monotonic() < self._deadline_s:
            return None
        self._node.destroy_client(self._client)
        if result and result.successful:
            return NodeStatus(OK, "deployed", f"{self._verdict} The classifier now uses it.")
        reason = (
            result.reason if result else "no response; start it, or check the classifier parameter"
        )
        message = f"{self._model_path} is saved, but the classifier did not load it: {reason}"
        return NodeStatus(ERROR, "not deployed", message)
