<?xml version="1.0" encoding="utf-8"?>
<testsuites name="rlharness" tests="158" failures="0" errors="0" time="21629.360">
  <testsuite name="3.7-jax0.3.25 (cpu)" tests="5" failures="0" errors="0" skipped="0" time="48.820">
    <testcase classname="3.7-jax0.3.25 (cpu)" name="plain_jax/apex [seed 0]" time="9.640">
      <system-out>pass
Repeat: rlharness smoke plain_jax/apex --stack 3.7-jax0.3.25 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.7-jax0.3.25 (cpu)" name="plain_jax/d4pg [seed 0]" time="12.120">
      <system-out>pass
Repeat: rlharness smoke plain_jax/d4pg --stack 3.7-jax0.3.25 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.7-jax0.3.25 (cpu)" name="plain_jax/mogmpo [seed 0]" time="10.740">
      <system-out>pass
Repeat: rlharness smoke plain_jax/mogmpo --stack 3.7-jax0.3.25 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.7-jax0.3.25 (cpu)" name="plain_jax/qdagger [seed 0]" time="8.620">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qdagger --stack 3.7-jax0.3.25 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.7-jax0.3.25 (cpu)" name="plain_jax/qrdqn [seed 0]" time="7.700">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qrdqn --stack 3.7-jax0.3.25 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.9-chex0.1.6 (cpu)" tests="1" failures="0" errors="0" skipped="1" time="25.150">
    <testcase classname="3.9-chex0.1.6 (cpu)" name="dopamine_jax/qdagger [seed 0]" time="25.150">
      <skipped type="known-bad" message="known bad: optax-chex-subscripted-generics: crash: TypeError: Subscripted generics cannot be used with class and instance checks" />
      <system-out>known bad
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
optax-chex-subscripted-generics: chex 0.1.6 made chex.Array a Union, which optax.inject_hyperparams passes to isinstance. Python accepts that only from 3.10.
Fix: chex&lt;0.1.6 or optax&gt;=0.1.5
Source: https://github.com/google-deepmind/optax/issues/518
Traceback (most recent call last):
  File "&lt;env&gt;/lib/python3.9/runpy.py", line 197, in _run_module_as_main
    return _run_code(code, main_globals, None,
  File "&lt;env&gt;/lib/python3.9/runpy.py", line 87, in _run_code
    exec(code, run_globals)
  File "&lt;scratch&gt;/staged/smoke/dopamine_jax/qdagger.py", line 213, in &lt;module&gt;
    main()
  File "&lt;scratch&gt;/staged/smoke/dopamine_jax/qdagger.py", line 194, in main
    student = QDaggerAgent(seed=run.seed + 1, **SPACES)
  File "&lt;env&gt;/lib/python3.9/site-packages/gin/config.py", line 1605, in gin_wrapper
    utils.augment_exception_message_and_reraise(e, err_str)
  File "&lt;env&gt;/lib/python3.9/site-packages/gin/utils.py", line 41, in augment_exception_message_and_reraise
    raise proxy.with_traceback(exception.__traceback__) from None
  File "&lt;env&gt;/lib/python3.9/site-packages/gin/config.py", line 1582, in gin_wrapper
    return fn(*new_args, **new_kwargs)
  File "&lt;scratch&gt;/staged/smoke/dopamine_jax/qdagger.py", line 40, in __init__
    super().__init__(**kwargs)
  File "&lt;env&gt;/lib/python3.9/site-packages/gin/config.py", line 1605, in gin_wrapper
    utils.augment_exception_message_and_reraise(e, err_str)
  File "&lt;env&gt;/lib/python3.9/site-packages/gin/utils.py", line 41, in augment_exception_message_and_reraise
    raise proxy.with_traceback(exception.__traceback__) from None
  File "&lt;env&gt;/lib/python3.9/site-packages/gin/config.py", line 1582, in gin_wrapper
    return fn(*new_args, **new_kwargs)
  File "&lt;env&gt;/lib/python3.9/site-packages/dopamine/jax/agents/dqn/dqn_agent.py", line 336, in __init__
    self._build_networks_and_optimizer()
  File "&lt;scratch&gt;/staged/smoke/dopamine_jax/qdagger.py", line 96, in _build_networks_and_optimizer
    self.optimizer = optax.inject_hyperparams(optax.adam)(learning_rate=0.0)
  File "&lt;env&gt;/lib/python3.9/site-packages/optax/_src/schedule.py", line 579, in wrapped_transform
    elif isinstance(value, (int, float, chex.Array)):
  File "&lt;env&gt;/lib/python3.9/typing.py", line 720, in __instancecheck__
    return self.__subclasscheck__(type(obj))
  File "&lt;env&gt;/lib/python3.9/typing.py", line 723, in __subclasscheck__
    raise TypeError("Subscripted generics cannot be used with"
TypeError: Subscripted generics cannot be used with class and instance checks
Repeat: rlharness smoke dopamine_jax/qdagger --stack 3.9-chex0.1.6 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.9-jax0.3.25 (cpu)" tests="12" failures="0" errors="0" skipped="1" time="334.550">
    <testcase classname="3.9-jax0.3.25 (cpu)" name="acme_jax/mogmpo [seed 0]" time="36.000">
      <system-out>pass
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke acme_jax/mogmpo --stack 3.9-jax0.3.25 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-jax0.3.25 (cpu)" name="acme_jax/qrdqn [seed 0]" time="47.350">
      <system-out>pass
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke acme_jax/qrdqn --stack 3.9-jax0.3.25 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-jax0.3.25 (cpu)" name="acme_jax/qrdqn_launchpad [seed 0]" time="25.630">
      <system-out>pass
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke acme_jax/qrdqn_launchpad --stack 3.9-jax0.3.25 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-jax0.3.25 (cpu)" name="acme_jax/qrdqn_launchpad_processes [seed 0]" time="66.380">
      <system-out>pass
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke acme_jax/qrdqn_launchpad_processes --stack 3.9-jax0.3.25 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-jax0.3.25 (cpu)" name="acme_tf/d4pg [seed 0]" time="32.950">
      <system-out>pass
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke acme_tf/d4pg --stack 3.9-jax0.3.25 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-jax0.3.25 (cpu)" name="acme_tf/d4pg_uncast [seed 0]" time="29.480">
      <skipped type="known-bad" message="known bad: acme-int-reward: crash: ValueError: Tensor of wrong dtype provided for column 4. Got int32 but expected float." />
      <system-out>known bad
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
acme-int-reward: The environment returns an int on some steps where its spec says float, most often as the reward. Cast it to the spec's dtype: SinglePrecisionWrapper does not turn an int into a float.
Source: https://github.com/google-deepmind/acme/issues/30
Traceback (most recent call last):
  File "&lt;env&gt;/lib/python3.9/runpy.py", line 197, in _run_module_as_main
    return _run_code(code, main_globals, None,
  File "&lt;env&gt;/lib/python3.9/runpy.py", line 87, in _run_code
    exec(code, run_globals)
  File "&lt;scratch&gt;/staged/smoke/acme_tf/d4pg.py", line 139, in &lt;module&gt;
    main()
  File "&lt;scratch&gt;/staged/smoke/acme_tf/d4pg.py", line 132, in main
    train(run, task, agent, log, Evaluator(run, task, actors.FeedForwardActor(policy)))
  File "&lt;scratch&gt;/staged/smoke/acme_training.py", line 80, in train
    steps = loop.run_episode()["steps"]
  File "&lt;env&gt;/lib/python3.9/site-packages/acme/environment_loop.py", line 109, in run_episode
    self._actor.observe(action, next_timestep=timestep)
  File "&lt;env&gt;/lib/python3.9/site-packages/acme/agents/agent.py", line 77, in observe
    self._actor.observe(action, next_timestep)
  File "&lt;env&gt;/lib/python3.9/site-packages/acme/agents/tf/actors.py", line 90, in observe
    self._adder.add(action, next_timestep)
  File "&lt;env&gt;/lib/python3.9/site-packages/acme/adders/reverb/transition.py", line 133, in add
    super().add(*args, **kwargs)
  File "&lt;env&gt;/lib/python3.9/site-packages/acme/adders/reverb/base.py", line 199, in add
    self._writer.append(current_step)
  File "&lt;env&gt;/lib/python3.9/site-packages/reverb/trajectory_writer.py", line 295, in append
    flat_column_data_references = self._writer.Append(flat_column_data)
ValueError: Tensor of wrong dtype provided for column 4. Got int32 but expected float.
Repeat: rlharness smoke acme_tf/d4pg_uncast --stack 3.9-jax0.3.25 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-jax0.3.25 (cpu)" name="dopamine_jax/qdagger [seed 0]" time="20.160">
      <system-out>pass
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke dopamine_jax/qdagger --stack 3.9-jax0.3.25 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-jax0.3.25 (cpu)" name="plain_jax/apex [seed 0]" time="15.370">
      <system-out>pass
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke plain_jax/apex --stack 3.9-jax0.3.25 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-jax0.3.25 (cpu)" name="plain_jax/d4pg [seed 0]" time="18.040">
      <system-out>pass
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke plain_jax/d4pg --stack 3.9-jax0.3.25 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-jax0.3.25 (cpu)" name="plain_jax/mogmpo [seed 0]" time="17.280">
      <system-out>pass
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke plain_jax/mogmpo --stack 3.9-jax0.3.25 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-jax0.3.25 (cpu)" name="plain_jax/qdagger [seed 0]" time="13.470">
      <system-out>pass
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke plain_jax/qdagger --stack 3.9-jax0.3.25 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-jax0.3.25 (cpu)" name="plain_jax/qrdqn [seed 0]" time="12.440">
      <system-out>pass
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke plain_jax/qrdqn --stack 3.9-jax0.3.25 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.9-jax0.4.13 (cpu)" tests="5" failures="0" errors="0" skipped="0" time="112.430">
    <testcase classname="3.9-jax0.4.13 (cpu)" name="acme_tf/d4pg [seed 0]" time="33.240">
      <system-out>pass
Repeat: rlharness smoke acme_tf/d4pg --stack 3.9-jax0.4.13 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-jax0.4.13 (cpu)" name="plain_jax/apex [seed 0]" time="13.530">
      <system-out>pass
Repeat: rlharness smoke plain_jax/apex --stack 3.9-jax0.4.13 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-jax0.4.13 (cpu)" name="plain_jax/d4pg [seed 0]" time="15.800">
      <system-out>pass
Repeat: rlharness smoke plain_jax/d4pg --stack 3.9-jax0.4.13 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-jax0.4.13 (cpu)" name="plain_jax/qdagger [seed 0]" time="34.830">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qdagger --stack 3.9-jax0.4.13 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-jax0.4.13 (cpu)" name="plain_jax/qrdqn [seed 0]" time="15.030">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qrdqn --stack 3.9-jax0.4.13 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.9-jax0.4.13 (cuda)" tests="1" failures="0" errors="0" skipped="1" time="77.060">
    <testcase classname="3.9-jax0.4.13 (cuda)" name="acme_tf/d4pg [seed 0]" time="77.060">
      <skipped type="not-run" message="not run: dry run passed, with no GPU: CUDA loads in TensorFlow; kernels for 7.5, 8.0; only PTX for 9.0, 10.0, 12.0; passes on the CPU" />
      <system-out>not run
Repeat: rlharness smoke acme_tf/d4pg --stack 3.9-jax0.4.13 --device cuda --seed 0 --dry-run</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.9-reverb0.7.2 (cpu)" tests="1" failures="0" errors="0" skipped="1" time="18.020">
    <testcase classname="3.9-reverb0.7.2 (cpu)" name="acme_jax/qrdqn [seed 0]" time="18.020">
      <skipped type="known-bad" message="known bad: acme-reverb-timeout-keyword: crash: TypeError: trajectory_writer() got an unexpected keyword argument 'get_signature_timeout_ms'" />
      <system-out>known bad
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
acme-reverb-timeout-keyword: Acme's adders pass get_signature_timeout_ms to Reverb's trajectory_writer. Reverb 0.7.2, 0.8.0 and later no longer take that argument, and no release of Acme has been updated for this.
Fix: dm-reverb&lt;0.7.2
Source: https://github.com/google-deepmind/reverb/commit/ef6298e4f390d04931fd0ef2e5aa15fa161f01bd
Traceback (most recent call last):
  File "&lt;env&gt;/lib/python3.9/runpy.py", line 197, in _run_module_as_main
    return _run_code(code, main_globals, None,
  File "&lt;env&gt;/lib/python3.9/runpy.py", line 87, in _run_code
    exec(code, run_globals)
  File "&lt;scratch&gt;/staged/smoke/acme_jax/qrdqn.py", line 119, in &lt;module&gt;
    main()
  File "&lt;scratch&gt;/staged/smoke/acme_jax/qrdqn.py", line 113, in main
    train(run, CARTPOLE, agent, losses, make_evaluator(run, CARTPOLE, builder, network, agent))
  File "&lt;scratch&gt;/staged/smoke/acme_training.py", line 80, in train
    steps = loop.run_episode()["steps"]
  File "&lt;env&gt;/lib/python3.9/site-packages/acme/environment_loop.py", line 96, in run_episode
    self._actor.observe_first(timestep)
  File "&lt;env&gt;/lib/python3.9/site-packages/acme/agents/agent.py", line 73, in observe_first
    self._actor.observe_first(timestep)
  File "&lt;env&gt;/lib/python3.9/site-packages/acme/agents/jax/actors.py", line 89, in observe_first
    self._adder.add_first(timestep)
  File "&lt;env&gt;/lib/python3.9/site-packages/acme/adders/reverb/base.py", line 174, in add_first
    self._writer.append(dict(observation=timestep.observation,
  File "&lt;env&gt;/lib/python3.9/site-packages/acme/adders/reverb/base.py", line 138, in _writer
    self.__writer = self._client.trajectory_writer(
TypeError: trajectory_writer() got an unexpected keyword argument 'get_signature_timeout_ms'
Repeat: rlharness smoke acme_jax/qrdqn --stack 3.9-reverb0.7.2 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.9-simulators (cpu)" tests="9" failures="0" errors="0" skipped="3" time="15490.350">
    <testcase classname="3.9-simulators (cpu)" name="acme_jax/mogmpo_halfcheetah [seed 0]" time="39.190">
      <system-out>updates only
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke acme_jax/mogmpo_halfcheetah --stack 3.9-simulators --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-simulators (cpu)" name="acme_jax/mogmpo_halfcheetah_long [seed 0]" time="473.820">
      <system-out>pass
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke acme_jax/mogmpo_halfcheetah_long --stack 3.9-simulators --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-simulators (cpu)" name="acme_jax/mogmpo_halfcheetah_long [seed 0, frozen control]" time="641.340">
      <skipped type="control" message="control: the frozen control did not learn, as intended (no-learning: the return -0.6301 did not beat 1000, and the parameters did not change)" />
      <system-out>control
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke acme_jax/mogmpo_halfcheetah_long --stack 3.9-simulators --device cpu --seed 0 --control frozen</system-out>
    </testcase>
    <testcase classname="3.9-simulators (cpu)" name="acme_jax/qrdqn_balloon [seed 0]" time="86.320">
      <system-out>updates only
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke acme_jax/qrdqn_balloon --stack 3.9-simulators --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-simulators (cpu)" name="acme_jax/qrdqn_balloon_long [seed 0]" time="5679.020">
      <system-out>pass
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke acme_jax/qrdqn_balloon_long --stack 3.9-simulators --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-simulators (cpu)" name="acme_jax/qrdqn_balloon_long [seed 0, frozen control]" time="5724.210">
      <skipped type="control" message="control: the frozen control did not learn, as intended (no-learning: the return 154.8 did not beat 240, and the parameters did not change)" />
      <system-out>control
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke acme_jax/qrdqn_balloon_long --stack 3.9-simulators --device cpu --seed 0 --control frozen</system-out>
    </testcase>
    <testcase classname="3.9-simulators (cpu)" name="acme_tf/d4pg_lunarlander [seed 0]" time="32.500">
      <system-out>updates only
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke acme_tf/d4pg_lunarlander --stack 3.9-simulators --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-simulators (cpu)" name="acme_tf/d4pg_lunarlander_long [seed 0]" time="711.060">
      <system-out>pass
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke acme_tf/d4pg_lunarlander_long --stack 3.9-simulators --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.9-simulators (cpu)" name="acme_tf/d4pg_lunarlander_long [seed 0, frozen control]" time="2102.890">
      <skipped type="control" message="control: the frozen control did not learn, as intended (no-learning: the return -106.7 did not beat 100, and the parameters did not change)" />
      <system-out>control
Patched: jax/version.py: PyPI has deleted jaxlib 0.3.25, so jax 0.3.25 runs on conda-forge's jaxlib 0.3.20.
Repeat: rlharness smoke acme_tf/d4pg_lunarlander_long --stack 3.9-simulators --device cpu --seed 0 --control frozen</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.10-flax0.7.0 (cpu)" tests="1" failures="0" errors="0" skipped="0" time="25.950">
    <testcase classname="3.10-flax0.7.0 (cpu)" name="flax_jax/qrdqn [seed 0]" time="25.950">
      <system-out>pass
Repeat: rlharness smoke flax_jax/qrdqn --stack 3.10-flax0.7.0 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.10-jax0.4.3 (cpu)" tests="5" failures="0" errors="0" skipped="0" time="66.680">
    <testcase classname="3.10-jax0.4.3 (cpu)" name="plain_jax/apex [seed 0]" time="9.430">
      <system-out>pass
Repeat: rlharness smoke plain_jax/apex --stack 3.10-jax0.4.3 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.10-jax0.4.3 (cpu)" name="plain_jax/d4pg [seed 0]" time="27.830">
      <system-out>pass
Repeat: rlharness smoke plain_jax/d4pg --stack 3.10-jax0.4.3 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.10-jax0.4.3 (cpu)" name="plain_jax/mogmpo [seed 0]" time="9.790">
      <system-out>pass
Repeat: rlharness smoke plain_jax/mogmpo --stack 3.10-jax0.4.3 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.10-jax0.4.3 (cpu)" name="plain_jax/qdagger [seed 0]" time="12.230">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qdagger --stack 3.10-jax0.4.3 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.10-jax0.4.3 (cpu)" name="plain_jax/qrdqn [seed 0]" time="7.400">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qrdqn --stack 3.10-jax0.4.3 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.10-jax0.4.3-tfp0.15 (cpu)" tests="1" failures="0" errors="0" skipped="1" time="22.750">
    <testcase classname="3.10-jax0.4.3-tfp0.15 (cpu)" name="plain_jax/mogmpo [seed 0]" time="22.750">
      <skipped type="known-bad" message="known bad: tfp-jax-array-graph-parent: crash: ValueError: Graph parent item 0 is not a Tensor; [0.6931758  0.72900474]." />
      <system-out>known bad
tfp-jax-array-graph-parent: jax 0.4 made jax.Array the type of every array, and TensorFlow Probability (TFP) before 0.17 does not recognise that type as a tensor.
Fix: tensorflow-probability&gt;=0.17 or jax&lt;0.4
Source: https://github.com/google-deepmind/acme/issues/282
Traceback (most recent call last):
  File "&lt;env&gt;/lib/python3.10/runpy.py", line 196, in _run_module_as_main
    return _run_code(code, main_globals, None,
  File "&lt;env&gt;/lib/python3.10/runpy.py", line 86, in _run_code
    exec(code, run_globals)
  File "&lt;scratch&gt;/staged/smoke/plain_jax/mogmpo.py", line 117, in &lt;module&gt;
    main()
  File "&lt;scratch&gt;/staged/smoke/plain_jax/mogmpo.py", line 112, in main
    at_goal = policy.apply(params["policy"], jnp.zeros(POINT_MASS.state_size))
  File "&lt;env&gt;/lib/python3.10/site-packages/haiku/_src/multi_transform.py", line 298, in apply_fn
    return f.apply(params, None, *args, **kwargs)
  File "&lt;env&gt;/lib/python3.10/site-packages/haiku/_src/transform.py", line 128, in apply_fn
    out, state = f.apply(params, {}, *args, **kwargs)
  File "&lt;env&gt;/lib/python3.10/site-packages/haiku/_src/transform.py", line 357, in apply_fn
    out = f(*args, **kwargs)
  File "&lt;scratch&gt;/staged/smoke/plain_jax/mogmpo.py", line 33, in policy
    return tfd.MultivariateNormalDiag(jnp.tanh(mean), jax.nn.softplus(spread) + 1e-3)
  File "&lt;env&gt;/lib/python3.10/site-packages/decorator.py", line 232, in fun
    return caller(func, *(extras + args), **kw)
  File "&lt;env&gt;/lib/python3.10/site-packages/tensorflow_probability/substrates/jax/distributions/distribution.py", line 342, in wrapped_init
    default_init(self_, *args, **kwargs)
  File "&lt;env&gt;/lib/python3.10/site-packages/tensorflow_probability/substrates/jax/distributions/mvn_diag.py", line 235, in __init__
    scale = diag_cls(
  File "&lt;env&gt;/lib/python3.10/site-packages/tensorflow_probability/python/internal/backend/jax/gen/linear_operator_diag.py", line 191, in __init__
    self._set_graph_parents([self._diag])
  File "&lt;env&gt;/lib/python3.10/site-packages/tensorflow_probability/python/internal/backend/jax/gen/linear_operator.py", line 1178, in _set_graph_parents
    raise ValueError("Graph parent item %d is not a Tensor; %s." % (i, t))
ValueError: Graph parent item 0 is not a Tensor; [0.6931758  0.72900474].
Repeat: rlharness smoke plain_jax/mogmpo --stack 3.10-jax0.4.3-tfp0.15 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.10-jax0.4.4 (cpu)" tests="3" failures="0" errors="0" skipped="1" time="72.920">
    <testcase classname="3.10-jax0.4.4 (cpu)" name="acme_jax/mogmpo [seed 0]" time="12.700">
      <skipped type="known-bad" message="known bad: tfp-jax-array-graph-parent: crash: ValueError: Graph parent item 0 is not a Tensor; [[0.500001 0.500001]]." />
      <system-out>known bad
tfp-jax-array-graph-parent: jax 0.4 made jax.Array the type of every array, and TensorFlow Probability (TFP) before 0.17 does not recognise that type as a tensor.
Fix: jax&lt;0.4 or tensorflow-probability&gt;=0.17
Source: https://github.com/google-deepmind/acme/issues/282
Traceback (most recent call last):
  File "&lt;env&gt;/lib/python3.10/runpy.py", line 196, in _run_module_as_main
    return _run_code(code, main_globals, None,
  File "&lt;env&gt;/lib/python3.10/runpy.py", line 86, in _run_code
    exec(code, run_globals)
  File "&lt;scratch&gt;/staged/smoke/acme_jax/mogmpo.py", line 227, in &lt;module&gt;
    main()
  File "&lt;scratch&gt;/staged/smoke/acme_jax/mogmpo.py", line 212, in main
    learner = Learner(run, model, memory.data_iterator, log)
  File "&lt;scratch&gt;/staged/smoke/acme_jax/mogmpo.py", line 165, in __init__
    params = model.init(params_key)
  File "&lt;scratch&gt;/staged/smoke/acme_jax/mogmpo.py", line 116, in init
    self.policy.init(policy_key, observation),
  File "&lt;env&gt;/lib/python3.10/site-packages/haiku/_src/transform.py", line 114, in init_fn
    params, state = f.init(*args, **kwargs)
  File "&lt;env&gt;/lib/python3.10/site-packages/haiku/_src/transform.py", line 338, in init_fn
    f(*args, **kwargs)
  File "&lt;scratch&gt;/staged/smoke/acme_jax/mogmpo.py", line 90, in policy
    return head(features)
  File "&lt;env&gt;/lib/python3.10/site-packages/haiku/_src/module.py", line 426, in wrapped
    out = f(*args, **kwargs)
  File "&lt;env&gt;/lib/python3.10/contextlib.py", line 79, in inner
    return func(*args, **kwds)
  File "&lt;env&gt;/lib/python3.10/site-packages/haiku/_src/module.py", line 272, in run_interceptors
    return bound_method(*args, **kwargs)
  File "&lt;env&gt;/lib/python3.10/site-packages/acme/jax/networks/distributional.py", line 282, in __call__
    return tfd.MultivariateNormalDiag(loc=loc, scale_diag=scale)
  File "&lt;env&gt;/lib/python3.10/site-packages/decorator.py", line 232, in fun
    return caller(func, *(extras + args), **kw)
  File "&lt;env&gt;/lib/python3.10/site-packages/tensorflow_probability/substrates/jax/distributions/distribution.py", line 342, in wrapped_init
    default_init(self_, *args, **kwargs)
  File "&lt;env&gt;/lib/python3.10/site-packages/tensorflow_probability/substrates/jax/distributions/mvn_diag.py", line 235, in __init__
    scale = diag_cls(
  File "&lt;env&gt;/lib/python3.10/site-packages/tensorflow_probability/python/internal/backend/jax/gen/linear_operator_diag.py", line 191, in __init__
    self._set_graph_parents([self._diag])
  File "&lt;env&gt;/lib/python3.10/site-packages/tensorflow_probability/python/internal/backend/jax/gen/linear_operator.py", line 1178, in _set_graph_parents
    raise ValueError("Graph parent item %d is not a Tensor; %s." % (i, t))
ValueError: Graph parent item 0 is not a Tensor; [[0.500001 0.500001]].
Repeat: rlharness smoke acme_jax/mogmpo --stack 3.10-jax0.4.4 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.10-jax0.4.4 (cpu)" name="acme_jax/qrdqn [seed 0]" time="30.220">
      <system-out>pass
Repeat: rlharness smoke acme_jax/qrdqn --stack 3.10-jax0.4.4 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.10-jax0.4.4 (cpu)" name="acme_tf/d4pg [seed 0]" time="30.000">
      <system-out>pass
Repeat: rlharness smoke acme_tf/d4pg --stack 3.10-jax0.4.4 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.10-jax0.4.13 (cpu)" tests="6" failures="0" errors="0" skipped="0" time="160.340">
    <testcase classname="3.10-jax0.4.13 (cpu)" name="dopamine_jax/qdagger [seed 0]" time="20.020">
      <system-out>pass
Repeat: rlharness smoke dopamine_jax/qdagger --stack 3.10-jax0.4.13 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.10-jax0.4.13 (cpu)" name="plain_jax/apex [seed 0]" time="15.830">
      <system-out>pass
Repeat: rlharness smoke plain_jax/apex --stack 3.10-jax0.4.13 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.10-jax0.4.13 (cpu)" name="plain_jax/d4pg [seed 0]" time="13.900">
      <system-out>pass
Repeat: rlharness smoke plain_jax/d4pg --stack 3.10-jax0.4.13 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.10-jax0.4.13 (cpu)" name="plain_jax/mogmpo [seed 0]" time="14.980">
      <system-out>pass
Repeat: rlharness smoke plain_jax/mogmpo --stack 3.10-jax0.4.13 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.10-jax0.4.13 (cpu)" name="plain_jax/qdagger [seed 0]" time="21.820">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qdagger --stack 3.10-jax0.4.13 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.10-jax0.4.13 (cpu)" name="plain_jax/qrdqn [seed 0]" time="73.790">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qrdqn --stack 3.10-jax0.4.13 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.10-jax0.6.2 (cpu)" tests="3" failures="0" errors="0" skipped="0" time="102.470">
    <testcase classname="3.10-jax0.6.2 (cpu)" name="acme_jax/mogmpo [seed 0]" time="40.780">
      <system-out>pass
Patched: acme/__init__.py: Acme uses names that jax has removed, and expects TFP to load its JAX substrate.
Patched: tensorflow_probability/python/__init__.py: TFP 0.25 refuses to import beside TensorFlow 2.8, which its JAX substrate does not use.
Repeat: rlharness smoke acme_jax/mogmpo --stack 3.10-jax0.6.2 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.10-jax0.6.2 (cpu)" name="acme_jax/qrdqn [seed 0]" time="32.220">
      <system-out>pass
Patched: acme/__init__.py: Acme uses names that jax has removed, and expects TFP to load its JAX substrate.
Patched: tensorflow_probability/python/__init__.py: TFP 0.25 refuses to import beside TensorFlow 2.8, which its JAX substrate does not use.
Repeat: rlharness smoke acme_jax/qrdqn --stack 3.10-jax0.6.2 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.10-jax0.6.2 (cpu)" name="acme_jax/qrdqn_launchpad [seed 0]" time="29.470">
      <system-out>pass
Patched: acme/__init__.py: Acme uses names that jax has removed, and expects TFP to load its JAX substrate.
Patched: tensorflow_probability/python/__init__.py: TFP 0.25 refuses to import beside TensorFlow 2.8, which its JAX substrate does not use.
Repeat: rlharness smoke acme_jax/qrdqn_launchpad --stack 3.10-jax0.6.2 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.10-jax0.6.2 (cuda)" tests="1" failures="0" errors="0" skipped="1" time="251.590">
    <testcase classname="3.10-jax0.6.2 (cuda)" name="acme_jax/qrdqn [seed 0]" time="251.590">
      <skipped type="not-run" message="not run: dry run passed, with no GPU: CUDA loads in JAX; _process_multiple_batches compiled for 7.5, 8.0, 9.0, 10.0, 12.0; passes on the CPU" />
      <system-out>not run
Patched: acme/__init__.py: Acme uses names that jax has removed, and expects TFP to load its JAX substrate.
Patched: tensorflow_probability/python/__init__.py: TFP 0.25 refuses to import beside TensorFlow 2.8, which its JAX substrate does not use.
Repeat: rlharness smoke acme_jax/qrdqn --stack 3.10-jax0.6.2 --device cuda --seed 0 --dry-run</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.10-ray2.2.0 (cpu)" tests="2" failures="0" errors="0" skipped="1" time="110.040">
    <testcase classname="3.10-ray2.2.0 (cpu)" name="rllib/apex [seed 0]" time="64.990">
      <system-out>pass
Repeat: rlharness smoke rllib/apex --stack 3.10-ray2.2.0 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.10-ray2.2.0 (cpu)" name="rllib/apex_local [seed 0]" time="45.050">
      <skipped type="known-bad" message="known bad: rllib-apex-no-workers: no-updates: it ended cleanly, but the learner made no update" />
      <system-out>known bad
rllib-apex-no-workers: With no rollout workers, Ape-X stores samples through a method that now raises an error. It seems to hang, and trains nothing. Using at least one rollout worker also avoids this.
Fix: ray[rllib]&gt;=2.4,&lt;2.9
Source: https://github.com/ray-project/ray/issues/32568
Repeat: rlharness smoke rllib/apex_local --stack 3.10-ray2.2.0 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.10-ray2.4.0 (cpu)" tests="2" failures="0" errors="0" skipped="0" time="99.490">
    <testcase classname="3.10-ray2.4.0 (cpu)" name="rllib/apex [seed 0]" time="61.060">
      <system-out>pass
Repeat: rlharness smoke rllib/apex --stack 3.10-ray2.4.0 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.10-ray2.4.0 (cpu)" name="rllib/apex_local [seed 0]" time="38.430">
      <system-out>pass
Repeat: rlharness smoke rllib/apex_local --stack 3.10-ray2.4.0 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.10-ray2.8.1 (cpu)" tests="2" failures="0" errors="0" skipped="0" time="106.510">
    <testcase classname="3.10-ray2.8.1 (cpu)" name="rllib/apex [seed 0]" time="68.990">
      <system-out>pass
Repeat: rlharness smoke rllib/apex --stack 3.10-ray2.8.1 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.10-ray2.8.1 (cpu)" name="rllib/apex_local [seed 0]" time="37.520">
      <system-out>pass
Repeat: rlharness smoke rllib/apex_local --stack 3.10-ray2.8.1 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.10-ray2.8.1 (cuda)" tests="1" failures="0" errors="0" skipped="1" time="347.330">
    <testcase classname="3.10-ray2.8.1 (cuda)" name="rllib/apex_local [seed 0]" time="347.330">
      <skipped type="not-run" message="not run: dry run passed, with no GPU: CUDA loads in TensorFlow; kernels for 7.5, 8.0; only PTX for 9.0, 10.0, 12.0; passes on the CPU" />
      <system-out>not run
Repeat: rlharness smoke rllib/apex_local --stack 3.10-ray2.8.1 --device cuda --seed 0 --dry-run</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.10-ray2.8.1-torch (cpu)" tests="1" failures="0" errors="0" skipped="0" time="85.810">
    <testcase classname="3.10-ray2.8.1-torch (cpu)" name="rllib/apex_torch [seed 0]" time="85.810">
      <system-out>pass
Repeat: rlharness smoke rllib/apex_torch --stack 3.10-ray2.8.1-torch --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.10-ray2.8.1-torch (cuda)" tests="1" failures="0" errors="0" skipped="1" time="96.580">
    <testcase classname="3.10-ray2.8.1-torch (cuda)" name="rllib/apex_torch [seed 0]" time="96.580">
      <skipped type="not-run" message="not run: dry run passed, with no GPU: CUDA loads in PyTorch; kernels for 7.5, 8.0, 9.0; passes on the CPU" />
      <system-out>not run
Repeat: rlharness smoke rllib/apex_torch --stack 3.10-ray2.8.1-torch --device cuda --seed 0 --dry-run</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.10-ray2.9.0 (cpu)" tests="1" failures="0" errors="0" skipped="1" time="27.000">
    <testcase classname="3.10-ray2.9.0 (cpu)" name="rllib/apex [seed 0]" time="27.000">
      <skipped type="known-bad" message="known bad: rllib-apex-removed: crash: ValueError: `rllib/algorithms/apex_dqn/` has been deprecated. Use `rllib_contrib/apex_dqn/` instead." />
      <system-out>known bad
rllib-apex-removed: Ray 2.9 moved Ape-X out of RLlib. 2.8.1 is the last release that can train it.
Fix: ray[rllib]&lt;2.9
Source: ray/rllib/algorithms/apex_dqn/apex_dqn.py in ray 2.9.0
Traceback (most recent call last):
  File "&lt;env&gt;/lib/python3.10/runpy.py", line 196, in _run_module_as_main
    return _run_code(code, main_globals, None,
  File "&lt;env&gt;/lib/python3.10/runpy.py", line 86, in _run_code
    exec(code, run_globals)
  File "&lt;scratch&gt;/staged/smoke/rllib/apex.py", line 135, in &lt;module&gt;
    main()
  File "&lt;scratch&gt;/staged/smoke/rllib/apex.py", line 131, in main
    train(run, config.build(), backend)
  File "&lt;env&gt;/lib/python3.10/site-packages/ray/rllib/algorithms/algorithm_config.py", line 1137, in build
    return algo_class(
  File "&lt;env&gt;/lib/python3.10/site-packages/ray/rllib/utils/deprecation.py", line 103, in patched_init
    deprecation_warning(
  File "&lt;env&gt;/lib/python3.10/site-packages/ray/rllib/utils/deprecation.py", line 48, in deprecation_warning
    raise ValueError(msg)
ValueError: `rllib/algorithms/apex_dqn/` has been deprecated. Use `rllib_contrib/apex_dqn/` instead.
Repeat: rlharness smoke rllib/apex --stack 3.10-ray2.9.0 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.10-sb3-1.8.0 (cpu)" tests="3" failures="0" errors="0" skipped="1" time="120.460">
    <testcase classname="3.10-sb3-1.8.0 (cpu)" name="sb3/ppo_atari [seed 0]" time="20.180">
      <system-out>updates only
Repeat: rlharness smoke sb3/ppo_atari --stack 3.10-sb3-1.8.0 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.10-sb3-1.8.0 (cpu)" name="sb3/ppo_mujoco [seed 0]" time="49.720">
      <system-out>pass
Repeat: rlharness smoke sb3/ppo_mujoco --stack 3.10-sb3-1.8.0 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.10-sb3-1.8.0 (cpu)" name="sb3/ppo_mujoco [seed 0, frozen control]" time="50.560">
      <skipped type="control" message="control: the frozen control did not learn, as intended (no-learning: the return 25.5 did not beat 100, and the parameters did not change)" />
      <system-out>control
Repeat: rlharness smoke sb3/ppo_mujoco --stack 3.10-sb3-1.8.0 --device cpu --seed 0 --control frozen</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.10-sb3-1.8.0 (cuda)" tests="1" failures="0" errors="0" skipped="1" time="259.300">
    <testcase classname="3.10-sb3-1.8.0 (cuda)" name="sb3/ppo_atari [seed 0]" time="259.300">
      <skipped type="not-run" message="not run: dry run passed, with no GPU: CUDA loads in PyTorch; kernels for 7.5, 8.0, 9.0; passes on the CPU" />
      <system-out>not run
Repeat: rlharness smoke sb3/ppo_atari --stack 3.10-sb3-1.8.0 --device cuda --seed 0 --dry-run</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.11-flax0.10.2 (cpu)" tests="1" failures="0" errors="0" skipped="0" time="19.910">
    <testcase classname="3.11-flax0.10.2 (cpu)" name="flax_jax/qrdqn [seed 0]" time="19.910">
      <system-out>pass
Repeat: rlharness smoke flax_jax/qrdqn --stack 3.11-flax0.10.2 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.11-flax0.10.2 (cuda)" tests="1" failures="0" errors="0" skipped="1" time="106.030">
    <testcase classname="3.11-flax0.10.2 (cuda)" name="flax_jax/qrdqn [seed 0]" time="106.030">
      <skipped type="not-run" message="not run: dry run passed, with no GPU: CUDA loads in JAX; _learn compiled for 7.5, 8.0, 9.0; passes on the CPU" />
      <system-out>not run
Repeat: rlharness smoke flax_jax/qrdqn --stack 3.11-flax0.10.2 --device cuda --seed 0 --dry-run</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.11-jax0.4.38 (cpu)" tests="6" failures="0" errors="0" skipped="0" time="62.870">
    <testcase classname="3.11-jax0.4.38 (cpu)" name="plain_jax/apex [seed 0]" time="12.210">
      <system-out>pass
Repeat: rlharness smoke plain_jax/apex --stack 3.11-jax0.4.38 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.11-jax0.4.38 (cpu)" name="plain_jax/d4pg [seed 0]" time="8.100">
      <system-out>pass
Repeat: rlharness smoke plain_jax/d4pg --stack 3.11-jax0.4.38 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.11-jax0.4.38 (cpu)" name="plain_jax/mogmpo [seed 0]" time="8.450">
      <system-out>pass
Repeat: rlharness smoke plain_jax/mogmpo --stack 3.11-jax0.4.38 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.11-jax0.4.38 (cpu)" name="plain_jax/qdagger [seed 0]" time="9.220">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qdagger --stack 3.11-jax0.4.38 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.11-jax0.4.38 (cpu)" name="plain_jax/qrdqn [seed 0]" time="6.920">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qrdqn --stack 3.11-jax0.4.38 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.11-jax0.4.38 (cpu)" name="plain_jax/qrdqn_pixels [seed 0]" time="17.970">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qrdqn_pixels --stack 3.11-jax0.4.38 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.11-jax0.4.38 (cuda)" tests="1" failures="0" errors="0" skipped="1" time="107.350">
    <testcase classname="3.11-jax0.4.38 (cuda)" name="plain_jax/d4pg [seed 0]" time="107.350">
      <skipped type="not-run" message="not run: dry run passed, with no GPU: CUDA loads in JAX; _learn compiled for 7.5, 8.0, 9.0; passes on the CPU" />
      <system-out>not run
Repeat: rlharness smoke plain_jax/d4pg --stack 3.11-jax0.4.38 --device cuda --seed 0 --dry-run</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-brax0.14.2 (cpu)" tests="1" failures="0" errors="0" skipped="0" time="66.260">
    <testcase classname="3.12-brax0.14.2 (cpu)" name="brax/ppo [seed 0]" time="66.260">
      <system-out>pass
Repeat: rlharness smoke brax/ppo --stack 3.12-brax0.14.2 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-brax0.14.2 (cuda)" tests="1" failures="0" errors="0" skipped="1" time="297.860">
    <testcase classname="3.12-brax0.14.2 (cuda)" name="brax/ppo [seed 0]" time="297.860">
      <skipped type="not-run" message="not run: dry run passed, with no GPU: CUDA loads in JAX; _fun compiled for 7.5, 8.0, 9.0, 10.0, 12.0; passes on the CPU" />
      <system-out>not run
Repeat: rlharness smoke brax/ppo --stack 3.12-brax0.14.2 --device cuda --seed 0 --dry-run</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-dopamine4.1.2 (cpu)" tests="1" failures="0" errors="0" skipped="0" time="33.810">
    <testcase classname="3.12-dopamine4.1.2 (cpu)" name="dopamine_jax/qrdqn [seed 0]" time="33.810">
      <system-out>pass
Patched: dopamine/discrete_domains/atari_lib.py: Dopamine imports OpenAI Baselines without declaring it, and needs it only for PPO on Atari.
Repeat: rlharness smoke dopamine_jax/qrdqn --stack 3.12-dopamine4.1.2 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-dopamine4.1.2 (cuda)" tests="1" failures="0" errors="0" skipped="1" time="150.040">
    <testcase classname="3.12-dopamine4.1.2 (cuda)" name="dopamine_jax/qrdqn [seed 0]" time="150.040">
      <skipped type="not-run" message="not run: dry run passed, with no GPU: CUDA loads in JAX; train compiled for 7.5, 8.0, 9.0, 10.0, 12.0; passes on the CPU" />
      <system-out>not run
Patched: dopamine/discrete_domains/atari_lib.py: Dopamine imports OpenAI Baselines without declaring it, and needs it only for PPO on Atari.
Repeat: rlharness smoke dopamine_jax/qrdqn --stack 3.12-dopamine4.1.2 --device cuda --seed 0 --dry-run</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-flax0.12.12 (cpu)" tests="1" failures="0" errors="0" skipped="0" time="17.230">
    <testcase classname="3.12-flax0.12.12 (cpu)" name="flax_jax/qrdqn [seed 0]" time="17.230">
      <system-out>pass
Repeat: rlharness smoke flax_jax/qrdqn --stack 3.12-flax0.12.12 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-flax0.12.12 (cuda)" tests="1" failures="0" errors="0" skipped="1" time="139.840">
    <testcase classname="3.12-flax0.12.12 (cuda)" name="flax_jax/qrdqn [seed 0]" time="139.840">
      <skipped type="not-run" message="not run: dry run passed, with no GPU: CUDA loads in JAX; _learn compiled for 7.5, 8.0, 9.0, 10.0, 12.0; passes on the CPU" />
      <system-out>not run
Repeat: rlharness smoke flax_jax/qrdqn --stack 3.12-flax0.12.12 --device cuda --seed 0 --dry-run</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-gymnax1.1.0 (cpu)" tests="1" failures="0" errors="0" skipped="0" time="23.510">
    <testcase classname="3.12-gymnax1.1.0 (cpu)" name="flax_jax/ppo_gymnax [seed 0]" time="23.510">
      <system-out>pass
Repeat: rlharness smoke flax_jax/ppo_gymnax --stack 3.12-gymnax1.1.0 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-gymnax1.1.0 (cuda)" tests="1" failures="0" errors="0" skipped="1" time="113.400">
    <testcase classname="3.12-gymnax1.1.0 (cuda)" name="flax_jax/ppo_gymnax [seed 0]" time="113.400">
      <skipped type="not-run" message="not run: dry run passed, with no GPU: CUDA loads in JAX; train_round compiled for 7.5, 8.0, 9.0, 10.0, 12.0; passes on the CPU" />
      <system-out>not run
Repeat: rlharness smoke flax_jax/ppo_gymnax --stack 3.12-gymnax1.1.0 --device cuda --seed 0 --dry-run</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-jax0.6.2 (cpu)" tests="6" failures="0" errors="0" skipped="0" time="78.570">
    <testcase classname="3.12-jax0.6.2 (cpu)" name="plain_jax/apex [seed 0]" time="8.280">
      <system-out>pass
Repeat: rlharness smoke plain_jax/apex --stack 3.12-jax0.6.2 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.12-jax0.6.2 (cpu)" name="plain_jax/d4pg [seed 0]" time="12.380">
      <system-out>pass
Repeat: rlharness smoke plain_jax/d4pg --stack 3.12-jax0.6.2 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.12-jax0.6.2 (cpu)" name="plain_jax/mogmpo [seed 0]" time="11.960">
      <system-out>pass
Repeat: rlharness smoke plain_jax/mogmpo --stack 3.12-jax0.6.2 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.12-jax0.6.2 (cpu)" name="plain_jax/qdagger [seed 0]" time="8.320">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qdagger --stack 3.12-jax0.6.2 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.12-jax0.6.2 (cpu)" name="plain_jax/qrdqn [seed 0]" time="9.010">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qrdqn --stack 3.12-jax0.6.2 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.12-jax0.6.2 (cpu)" name="plain_jax/qrdqn_pixels [seed 0]" time="28.620">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qrdqn_pixels --stack 3.12-jax0.6.2 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-jax0.6.2 (cuda)" tests="1" failures="0" errors="0" skipped="1" time="152.590">
    <testcase classname="3.12-jax0.6.2 (cuda)" name="plain_jax/qdagger [seed 0]" time="152.590">
      <skipped type="not-run" message="not run: dry run passed, with no GPU: CUDA loads in JAX; _learn compiled for 7.5, 8.0, 9.0, 10.0, 12.0; passes on the CPU" />
      <system-out>not run
Repeat: rlharness smoke plain_jax/qdagger --stack 3.12-jax0.6.2 --device cuda --seed 0 --dry-run</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-jax0.11.2 (cpu)" tests="6" failures="0" errors="0" skipped="0" time="88.730">
    <testcase classname="3.12-jax0.11.2 (cpu)" name="plain_jax/apex [seed 0]" time="12.920">
      <system-out>pass
Repeat: rlharness smoke plain_jax/apex --stack 3.12-jax0.11.2 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.12-jax0.11.2 (cpu)" name="plain_jax/d4pg [seed 0]" time="15.470">
      <system-out>pass
Repeat: rlharness smoke plain_jax/d4pg --stack 3.12-jax0.11.2 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.12-jax0.11.2 (cpu)" name="plain_jax/mogmpo [seed 0]" time="21.730">
      <system-out>pass
Repeat: rlharness smoke plain_jax/mogmpo --stack 3.12-jax0.11.2 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.12-jax0.11.2 (cpu)" name="plain_jax/qdagger [seed 0]" time="15.470">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qdagger --stack 3.12-jax0.11.2 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.12-jax0.11.2 (cpu)" name="plain_jax/qrdqn [seed 0]" time="10.460">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qrdqn --stack 3.12-jax0.11.2 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.12-jax0.11.2 (cpu)" name="plain_jax/qrdqn_pixels [seed 0]" time="12.680">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qrdqn_pixels --stack 3.12-jax0.11.2 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-jax0.11.2 (cuda)" tests="1" failures="0" errors="0" skipped="1" time="77.910">
    <testcase classname="3.12-jax0.11.2 (cuda)" name="plain_jax/qrdqn [seed 0]" time="77.910">
      <skipped type="not-run" message="not run: dry run passed, with no GPU: CUDA loads in JAX; _learn compiled for 7.5, 8.0, 9.0, 10.0, 12.0; passes on the CPU" />
      <system-out>not run
Repeat: rlharness smoke plain_jax/qrdqn --stack 3.12-jax0.11.2 --device cuda --seed 0 --dry-run</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-jax0.11.2-tfp0.25 (cpu)" tests="1" failures="0" errors="0" skipped="1" time="10.660">
    <testcase classname="3.12-jax0.11.2-tfp0.25 (cpu)" name="plain_jax/mogmpo [seed 0]" time="10.660">
      <skipped type="known-bad" message="known bad: tfp-jax-pytype-aval-mappings: import: AttributeError: module 'jax.interpreters.xla' has no attribute 'pytype_aval_mappings'" />
      <system-out>known bad
tfp-jax-pytype-aval-mappings: jax 0.7 removed jax.interpreters.xla.pytype_aval_mappings, which every stable release of TensorFlow Probability uses on import. To keep this jax, uninstall tensorflow-probability and install tfp-nightly.
Fix: jax&lt;0.7.0
Source: https://github.com/tensorflow/probability/issues/2010
Traceback (most recent call last):
  File "&lt;frozen runpy&gt;", line 198, in _run_module_as_main
  File "&lt;frozen runpy&gt;", line 88, in _run_code
  File "&lt;scratch&gt;/staged/smoke/plain_jax/mogmpo.py", line 12, in &lt;module&gt;
    import rlax
  File "&lt;env&gt;/lib/python3.12/site-packages/rlax/__init__.py", line 24, in &lt;module&gt;
    from rlax._src.distributions import categorical_cross_entropy
  File "&lt;env&gt;/lib/python3.12/site-packages/rlax/_src/distributions.py", line 28, in &lt;module&gt;
    import distrax
  File "&lt;env&gt;/lib/python3.12/site-packages/distrax/__init__.py", line 18, in &lt;module&gt;
    from distrax._src.bijectors.bijector import Bijector
  File "&lt;env&gt;/lib/python3.12/site-packages/distrax/_src/bijectors/bijector.py", line 27, in &lt;module&gt;
    tfb = tfp.bijectors
  File "&lt;env&gt;/lib/python3.12/site-packages/tensorflow_probability/python/internal/lazy_loader.py", line 56, in __getattr__
    module = self._load()
  File "&lt;env&gt;/lib/python3.12/site-packages/tensorflow_probability/python/internal/lazy_loader.py", line 43, in _load
    module = importlib.import_module(self.__name__)
  File "&lt;env&gt;/lib/python3.12/importlib/__init__.py", line 90, in import_module
    return _bootstrap._gcd_import(name[level:], package, level)
  File "&lt;env&gt;/lib/python3.12/site-packages/tensorflow_probability/substrates/jax/__init__.py", line 42, in &lt;module&gt;
    from tensorflow_probability.substrates.jax import bijectors
  File "&lt;env&gt;/lib/python3.12/site-packages/tensorflow_probability/substrates/jax/bijectors/__init__.py", line 19, in &lt;module&gt;
    from tensorflow_probability.substrates.jax.bijectors.absolute_value import AbsoluteValue
  File "&lt;env&gt;/lib/python3.12/site-packages/tensorflow_probability/substrates/jax/bijectors/absolute_value.py", line 17, in &lt;module&gt;
    from tensorflow_probability.python.internal.backend.jax.compat import v2 as tf
  File "&lt;env&gt;/lib/python3.12/site-packages/tensorflow_probability/python/internal/backend/jax/__init__.py", line 19, in &lt;module&gt;
    from tensorflow_probability.python.internal.backend.jax import compat
  File "&lt;env&gt;/lib/python3.12/site-packages/tensorflow_probability/python/internal/backend/jax/compat.py", line 17, in &lt;module&gt;
    from tensorflow_probability.python.internal.backend.jax import v1
  File "&lt;env&gt;/lib/python3.12/site-packages/tensorflow_probability/python/internal/backend/jax/v1.py", line 23, in &lt;module&gt;
    from tensorflow_probability.python.internal.backend.jax import linalg_impl
  File "&lt;env&gt;/lib/python3.12/site-packages/tensorflow_probability/python/internal/backend/jax/linalg_impl.py", line 23, in &lt;module&gt;
    from tensorflow_probability.python.internal.backend.jax import ops
  File "&lt;env&gt;/lib/python3.12/site-packages/tensorflow_probability/python/internal/backend/jax/ops.py", line 681, in &lt;module&gt;
    jax.interpreters.xla.pytype_aval_mappings[onp.ndarray])
AttributeError: module 'jax.interpreters.xla' has no attribute 'pytype_aval_mappings'
Repeat: rlharness smoke plain_jax/mogmpo --stack 3.12-jax0.11.2-tfp0.25 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-jax0.11.2-torch (cpu)" tests="2" failures="0" errors="0" skipped="0" time="25.800">
    <testcase classname="3.12-jax0.11.2-torch (cpu)" name="jax_torch/qrdqn_pixels [seed 0]" time="17.000">
      <system-out>pass
Repeat: rlharness smoke jax_torch/qrdqn_pixels --stack 3.12-jax0.11.2-torch --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.12-jax0.11.2-torch (cpu)" name="sb3/qrdqn [seed 0]" time="8.800">
      <system-out>pass
Repeat: rlharness smoke sb3/qrdqn --stack 3.12-jax0.11.2-torch --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-jax0.11.2-torch (cuda)" tests="1" failures="0" errors="0" skipped="1" time="56.310">
    <testcase classname="3.12-jax0.11.2-torch (cuda)" name="jax_torch/qrdqn_pixels [seed 0]" time="56.310">
      <skipped type="not-run" message="not run: dry run passed, with no GPU: CUDA loads in PyTorch and JAX; _learn compiled for 7.5, 8.0, 9.0, 10.0, 12.0; passes on the CPU" />
      <system-out>not run
Repeat: rlharness smoke jax_torch/qrdqn_pixels --stack 3.12-jax0.11.2-torch --device cuda --seed 0 --dry-run</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-ray2.61.0 (cpu)" tests="1" failures="0" errors="0" skipped="0" time="94.780">
    <testcase classname="3.12-ray2.61.0 (cpu)" name="rllib/dqn_distributed [seed 0]" time="94.780">
      <system-out>pass
Repeat: rlharness smoke rllib/dqn_distributed --stack 3.12-ray2.61.0 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-ray2.61.0 (cuda)" tests="1" failures="0" errors="0" skipped="1" time="358.760">
    <testcase classname="3.12-ray2.61.0 (cuda)" name="rllib/dqn_distributed [seed 0]" time="358.760">
      <skipped type="not-run" message="not run: dry run passed, with no GPU: CUDA loads in PyTorch; kernels for 7.5, 8.0, 9.0, 10.0, 12.0; passes on the CPU" />
      <system-out>not run
Repeat: rlharness smoke rllib/dqn_distributed --stack 3.12-ray2.61.0 --device cuda --seed 0 --dry-run</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-sb3-2.9.2 (cpu)" tests="1" failures="0" errors="0" skipped="0" time="10.760">
    <testcase classname="3.12-sb3-2.9.2 (cpu)" name="sb3/qrdqn [seed 0]" time="10.760">
      <system-out>pass
Repeat: rlharness smoke sb3/qrdqn --stack 3.12-sb3-2.9.2 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-sb3-2.9.2 (cuda)" tests="1" failures="0" errors="0" skipped="1" time="68.720">
    <testcase classname="3.12-sb3-2.9.2 (cuda)" name="sb3/qrdqn [seed 0]" time="68.720">
      <skipped type="not-run" message="not run: dry run passed, with no GPU: CUDA loads in PyTorch; kernels for 7.5, 8.0, 9.0, 10.0, 12.0; passes on the CPU" />
      <system-out>not run
Repeat: rlharness smoke sb3/qrdqn --stack 3.12-sb3-2.9.2 --device cuda --seed 0 --dry-run</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-sb3-2.9.2-mujoco-atari (cpu)" tests="3" failures="0" errors="0" skipped="1" time="102.930">
    <testcase classname="3.12-sb3-2.9.2-mujoco-atari (cpu)" name="sb3/ppo_atari [seed 0]" time="13.270">
      <system-out>updates only
Repeat: rlharness smoke sb3/ppo_atari --stack 3.12-sb3-2.9.2-mujoco-atari --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.12-sb3-2.9.2-mujoco-atari (cpu)" name="sb3/ppo_mujoco [seed 0]" time="38.070">
      <system-out>pass
Repeat: rlharness smoke sb3/ppo_mujoco --stack 3.12-sb3-2.9.2-mujoco-atari --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.12-sb3-2.9.2-mujoco-atari (cpu)" name="sb3/ppo_mujoco [seed 0, frozen control]" time="51.590">
      <skipped type="control" message="control: the frozen control did not learn, as intended (no-learning: the return 26.3 did not beat 100, and the parameters did not change)" />
      <system-out>control
Repeat: rlharness smoke sb3/ppo_mujoco --stack 3.12-sb3-2.9.2-mujoco-atari --device cpu --seed 0 --control frozen</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.12-sb3-2.9.2-mujoco-atari (cuda)" tests="1" failures="0" errors="0" skipped="1" time="170.890">
    <testcase classname="3.12-sb3-2.9.2-mujoco-atari (cuda)" name="sb3/ppo_atari [seed 0]" time="170.890">
      <skipped type="not-run" message="not run: dry run passed, with no GPU: CUDA loads in PyTorch; kernels for 7.5, 8.0, 9.0, 10.0, 12.0; passes on the CPU" />
      <system-out>not run
Repeat: rlharness smoke sb3/ppo_atari --stack 3.12-sb3-2.9.2-mujoco-atari --device cuda --seed 0 --dry-run</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.13-jax0.12.1 (cpu)" tests="6" failures="0" errors="0" skipped="0" time="107.270">
    <testcase classname="3.13-jax0.12.1 (cpu)" name="plain_jax/apex [seed 0]" time="11.430">
      <system-out>pass
Repeat: rlharness smoke plain_jax/apex --stack 3.13-jax0.12.1 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.13-jax0.12.1 (cpu)" name="plain_jax/d4pg [seed 0]" time="15.470">
      <system-out>pass
Repeat: rlharness smoke plain_jax/d4pg --stack 3.13-jax0.12.1 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.13-jax0.12.1 (cpu)" name="plain_jax/mogmpo [seed 0]" time="20.050">
      <system-out>pass
Repeat: rlharness smoke plain_jax/mogmpo --stack 3.13-jax0.12.1 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.13-jax0.12.1 (cpu)" name="plain_jax/qdagger [seed 0]" time="12.360">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qdagger --stack 3.13-jax0.12.1 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.13-jax0.12.1 (cpu)" name="plain_jax/qrdqn [seed 0]" time="36.270">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qrdqn --stack 3.13-jax0.12.1 --device cpu --seed 0</system-out>
    </testcase>
    <testcase classname="3.13-jax0.12.1 (cpu)" name="plain_jax/qrdqn_pixels [seed 0]" time="11.690">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qrdqn_pixels --stack 3.13-jax0.12.1 --device cpu --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="3.13-jax0.12.1 (cuda)" tests="1" failures="0" errors="0" skipped="1" time="197.080">
    <testcase classname="3.13-jax0.12.1 (cuda)" name="plain_jax/mogmpo [seed 0]" time="197.080">
      <skipped type="not-run" message="not run: dry run passed, with no GPU: CUDA loads in JAX; _learn compiled for 7.5, 8.0, 9.0, 10.0, 12.0; passes on the CPU" />
      <system-out>not run
Repeat: rlharness smoke plain_jax/mogmpo --stack 3.13-jax0.12.1 --device cuda --seed 0 --dry-run</system-out>
    </testcase>
  </testsuite>
  <testsuite name="external (cuda)" tests="18" failures="0" errors="0" skipped="6" time="827.890">
    <testcase classname="external (cuda)" name="flax_jax/ppo_gymnax [seed 0]" time="55.810">
      <system-out>pass
Repeat: rlharness smoke flax_jax/ppo_gymnax --python PATH --device cuda --seed 0</system-out>
    </testcase>
    <testcase classname="external (cuda)" name="flax_jax/qrdqn [seed 0]" time="39.340">
      <system-out>pass
Repeat: rlharness smoke flax_jax/qrdqn --python PATH --device cuda --seed 0</system-out>
    </testcase>
    <testcase classname="external (cuda)" name="jax_torch/qrdqn_pixels [seed 0]" time="55.430">
      <system-out>pass
Repeat: rlharness smoke jax_torch/qrdqn_pixels --python PATH --device cuda --seed 0</system-out>
    </testcase>
    <testcase classname="external (cuda)" name="plain_jax/apex [seed 0]" time="45.040">
      <system-out>pass
Repeat: rlharness smoke plain_jax/apex --python PATH --device cuda --seed 0</system-out>
    </testcase>
    <testcase classname="external (cuda)" name="plain_jax/apex [seed 0, frozen control]" time="33.110">
      <skipped type="control" message="control: the frozen control did not learn, as intended (no-learning: the return 9.281 did not beat 150, and the parameters did not change)" />
      <system-out>control
Repeat: rlharness smoke plain_jax/apex --python PATH --device cuda --seed 0 --control frozen</system-out>
    </testcase>
    <testcase classname="external (cuda)" name="plain_jax/d4pg [seed 0]" time="59.420">
      <system-out>pass
Repeat: rlharness smoke plain_jax/d4pg --python PATH --device cuda --seed 0</system-out>
    </testcase>
    <testcase classname="external (cuda)" name="plain_jax/d4pg [seed 0, frozen control]" time="40.680">
      <skipped type="control" message="control: the frozen control did not learn, as intended (no-learning: the return 1.358 did not beat 12, and the parameters did not change)" />
      <system-out>control
Repeat: rlharness smoke plain_jax/d4pg --python PATH --device cuda --seed 0 --control frozen</system-out>
    </testcase>
    <testcase classname="external (cuda)" name="plain_jax/mogmpo [seed 0]" time="59.840">
      <system-out>pass
Repeat: rlharness smoke plain_jax/mogmpo --python PATH --device cuda --seed 0</system-out>
    </testcase>
    <testcase classname="external (cuda)" name="plain_jax/mogmpo [seed 0, frozen control]" time="40.900">
      <skipped type="control" message="control: the frozen control did not learn, as intended (no-learning: the return 1.151 did not beat 12, and the parameters did not change)" />
      <system-out>control
Repeat: rlharness smoke plain_jax/mogmpo --python PATH --device cuda --seed 0 --control frozen</system-out>
    </testcase>
    <testcase classname="external (cuda)" name="plain_jax/qdagger [seed 0]" time="51.240">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qdagger --python PATH --device cuda --seed 0</system-out>
    </testcase>
    <testcase classname="external (cuda)" name="plain_jax/qdagger [seed 0, frozen control]" time="33.810">
      <skipped type="control" message="control: the frozen control did not learn, as intended (no-learning: the return 0 did not beat 0.75, and the parameters did not change)" />
      <system-out>control
Repeat: rlharness smoke plain_jax/qdagger --python PATH --device cuda --seed 0 --control frozen</system-out>
    </testcase>
    <testcase classname="external (cuda)" name="plain_jax/qrdqn [seed 0]" time="44.670">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qrdqn --python PATH --device cuda --seed 0</system-out>
    </testcase>
    <testcase classname="external (cuda)" name="plain_jax/qrdqn [seed 0, frozen control]" time="28.290">
      <skipped type="control" message="control: the frozen control did not learn, as intended (no-learning: the return 9.281 did not beat 150, and the parameters did not change)" />
      <system-out>control
Repeat: rlharness smoke plain_jax/qrdqn --python PATH --device cuda --seed 0 --control frozen</system-out>
    </testcase>
    <testcase classname="external (cuda)" name="plain_jax/qrdqn_pixels [seed 0]" time="51.160">
      <system-out>pass
Repeat: rlharness smoke plain_jax/qrdqn_pixels --python PATH --device cuda --seed 0</system-out>
    </testcase>
    <testcase classname="external (cuda)" name="sb3/ppo_atari [seed 0]" time="42.060">
      <system-out>updates only
Repeat: rlharness smoke sb3/ppo_atari --python PATH --device cuda --seed 0</system-out>
    </testcase>
    <testcase classname="external (cuda)" name="sb3/ppo_mujoco [seed 0]" time="53.190">
      <system-out>pass
Repeat: rlharness smoke sb3/ppo_mujoco --python PATH --device cuda --seed 0</system-out>
    </testcase>
    <testcase classname="external (cuda)" name="sb3/ppo_mujoco [seed 0, frozen control]" time="50.050">
      <skipped type="control" message="control: the frozen control did not learn, as intended (no-learning: the return 26.3 did not beat 100, and the parameters did not change)" />
      <system-out>control
Repeat: rlharness smoke sb3/ppo_mujoco --python PATH --device cuda --seed 0 --control frozen</system-out>
    </testcase>
    <testcase classname="external (cuda)" name="sb3/qrdqn [seed 0]" time="43.850">
      <system-out>pass
Repeat: rlharness smoke sb3/qrdqn --python PATH --device cuda --seed 0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="seed tables" tests="22" failures="0" errors="0" skipped="0" time="0.000">
    <testcase classname="3.10-jax0.4.13 (cpu)" name="dopamine_jax/qdagger [seed table]" time="0" />
    <testcase classname="3.10-ray2.8.1 (cpu)" name="rllib/apex [seed table]" time="0" />
    <testcase classname="3.10-ray2.8.1 (cpu)" name="rllib/apex_local [seed table]" time="0" />
    <testcase classname="3.10-ray2.8.1-torch (cpu)" name="rllib/apex_torch [seed table]" time="0" />
    <testcase classname="3.12-brax0.14.2 (cpu)" name="brax/ppo [seed table]" time="0" />
    <testcase classname="3.12-dopamine4.1.2 (cpu)" name="dopamine_jax/qrdqn [seed table]" time="0" />
    <testcase classname="3.12-flax0.12.12 (cpu)" name="flax_jax/qrdqn [seed table]" time="0" />
    <testcase classname="3.12-gymnax1.1.0 (cpu)" name="flax_jax/ppo_gymnax [seed table]" time="0" />
    <testcase classname="3.12-jax0.11.2 (cpu)" name="plain_jax/apex [seed table]" time="0" />
    <testcase classname="3.12-jax0.11.2 (cpu)" name="plain_jax/d4pg [seed table]" time="0" />
    <testcase classname="3.12-jax0.11.2 (cpu)" name="plain_jax/mogmpo [seed table]" time="0" />
    <testcase classname="3.12-jax0.11.2 (cpu)" name="plain_jax/qdagger [seed table]" time="0" />
    <testcase classname="3.12-jax0.11.2 (cpu)" name="plain_jax/qrdqn [seed table]" time="0" />
    <testcase classname="3.12-jax0.11.2 (cpu)" name="plain_jax/qrdqn_pixels [seed table]" time="0" />
    <testcase classname="3.12-jax0.11.2-torch (cpu)" name="jax_torch/qrdqn_pixels [seed table]" time="0" />
    <testcase classname="3.12-ray2.61.0 (cpu)" name="rllib/dqn_distributed [seed table]" time="0" />
    <testcase classname="3.12-sb3-2.9.2 (cpu)" name="sb3/qrdqn [seed table]" time="0" />
    <testcase classname="3.9-jax0.3.25 (cpu)" name="acme_jax/mogmpo [seed table]" time="0" />
    <testcase classname="3.9-jax0.3.25 (cpu)" name="acme_jax/qrdqn [seed table]" time="0" />
    <testcase classname="3.9-jax0.3.25 (cpu)" name="acme_jax/qrdqn_launchpad [seed table]" time="0" />
    <testcase classname="3.9-jax0.3.25 (cpu)" name="acme_jax/qrdqn_launchpad_processes [seed table]" time="0" />
    <testcase classname="3.9-jax0.3.25 (cpu)" name="acme_tf/d4pg [seed table]" time="0" />
  </testsuite>
</testsuites>
