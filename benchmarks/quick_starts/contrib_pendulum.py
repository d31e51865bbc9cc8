from sb3_contrib import TQC

model = TQC("MlpPolicy", "Pendulum-v1", buffer_size=1000, batch_size=16, verbose=1)
model.learn(total_timesteps=120).save("tqc")
TQC.load("tqc").predict(model.get_env().reset(), deterministic=True)
