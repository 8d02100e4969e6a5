"""detect_voice.py silero_vad.onnx RECORDING.wav: prints when speech starts and stops, in 16-bit mono at 16 kHz."""

import sys
import wave

import numpy as np

import proa

RATE, CHUNK, OVERLAP = 16000, 512, 64


def main(model_path: str, recording_path: str) -> None:
    # The context carries the recurrent state from chunk to chunk. Each further stream needs only another context.
    context = proa.load(model_path, state={"stateN": "state"}).context()
    window, is_speech = np.zeros((1, OVERLAP + CHUNK), np.float32), False
    with wave.open(recording_path) as recording:
        if recording.getparams()[:3] != (1, 2, RATE):
            sys.exit("expected 16-bit mono at 16 kHz")
        for start in range(0, recording.getnframes() - CHUNK + 1, CHUNK):
            window[0, :OVERLAP] = window[0, -OVERLAP:]
            window[0, OVERLAP:] = np.frombuffer(recording.readframes(CHUNK), "<i2") / 32768
            likelihood = context.run({"input": window, "sr": RATE})["output"].item()
            if is_speech != (likelihood > (0.35 if is_speech else 0.5)):
                is_speech = not is_speech
                print(f"{start / RATE:.2f} s: speech {'starts' if is_speech else 'stops'}")


if __name__ == "__main__":
    main(*sys.argv[1:])
