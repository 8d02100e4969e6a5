import json
import socket
import subprocess
import sys
import wave

import numpy as np

import proa
from shell_support import DEMO
from support import ROOT, model_path

EXAMPLES = ROOT / "examples"


def test_the_service_answers_requests_and_errors():
    image = np.ones((1, 1, 8, 8), np.float32)
    arguments = [sys.executable, EXAMPLES / "asyncio_service.py", DEMO / "digits.onnx", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        try:
            with socket.create_connection(("127.0.0.1", int(server.stdout.readline().split()[-1])), 30) as client:
                client.sendall(b'{"imge": 1}\n' + json.dumps({"image": image.tolist()}).encode() + b"\n")
                with client.makefile() as answers:
                    refusal, answer = json.loads(answers.readline()), json.loads(answers.readline())
        finally:
            server.kill()
    assert 'unknown input "imge"' in refusal["error"]
    assert answer["probabilities"] == proa.load(DEMO / "digits.onnx").run({"image": image})["probabilities"].tolist()


def test_voice_is_found_between_silences(tmp_path):
    model = model_path("silero_vad.onnx")
    subprocess.run(["espeak-ng", "-w", tmp_path / "said.wav", "Is anybody there today"], check=True)
    with wave.open(str(tmp_path / "said.wav")) as said:
        samples = np.frombuffer(said.readframes(said.getnframes()), "<i2")
        speech = np.interp(np.arange(0, len(samples), said.getframerate() / 16000), range(len(samples)), samples)
    with wave.open(str(tmp_path / "padded.wav"), "w") as padded:
        padded.setparams((1, 2, 16000, 0, "NONE", ""))
        padded.writeframes(np.pad(speech, 16000).astype("<i2").tobytes())
    lines = subprocess.check_output(
        [sys.executable, EXAMPLES / "detect_voice.py", model, tmp_path / "padded.wav"], text=True
    ).splitlines()
    assert lines[0].endswith("starts") and 0.9 < float(lines[0].split()[0]) < 1.3
    assert lines[-1].endswith("stops") and 1.8 < float(lines[-1].split()[0]) < 1.3 + len(speech) / 16000
