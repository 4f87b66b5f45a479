"""One engine scores a data set with Ray Data, and then answers requests with Ray Serve."""

import local_ray
import numpy as np
from generated_network import network

import ingot


def main() -> None:
    local_ray.confine()
    import ray
    from ray import serve

    from ingot.ray import Predictor, deployment

    engine = ingot.load(network(), device="cpu")
    pictures = np.random.default_rng(0).standard_normal((64, 3, 128, 128), np.float32)
    expected = engine(pictures)["features"]
    ray.init("local", num_cpus=4, runtime_env=local_ray.runtime_env(), **local_ray.HEAD)

    dataset = ray.data.from_items([{"id": i, "picture": picture} for i, picture in enumerate(pictures)])
    rows = dataset.map_batches(
        Predictor,
        fn_constructor_args=[engine, {"x0": "picture"}],
        batch_size=8,
        compute=ray.data.ActorPoolStrategy(size=2),
    ).take_all()
    error = max(np.abs(row["features"] - expected[row["id"]]).max() for row in rows)
    print(f"Ray Data scored {len(rows)} rows, at most {error:.1e} from the engine's own results.")

    serve.start(http_options={"host": "127.0.0.1"})
    handle = serve.run(deployment(engine, max_batch_size=8))
    answers = [response.result() for response in [handle.remote(picture) for picture in pictures]]
    error = max(np.abs(answer["features"] - row).max() for answer, row in zip(answers, expected, strict=True))
    print(f"Ray Serve answered {len(answers)} requests, at most {error:.1e} from them.")
    serve.shutdown()


if __name__ == "__main__":
    main()
