// The arguments and the epilogue of y = x @ w, or gelu(x @ w + bias).
#if BIAS_GELU
layout(push_constant) uniform Arguments { Elements y, x, w, bias; };

// GLSL has no erf. This is formula 7.1.26 of Abramowitz and Stegun.
float erf(float v) {
  float t = 1 / (1 + 0.3275911 * abs(v));
  float series = (((1.061405429 * t - 1.453152027) * t + 1.421413741) * t - 0.284496736) * t;
  return sign(v) * (1 - (series + 0.254829592) * t * exp(-v * v));
}
#else
layout(push_constant) uniform Arguments { Elements y, x, w; };
#endif

void finish(uint row, uint column, float sum) {
#if BIAS_GELU
  sum += float(bias.at[column]);
  sum *= 0.5 + 0.5 * erf(sum * inversesqrt(2.0));
#endif
  y.at[row * N + column] = T(sum);
}
