#include "DeviceTest.h"

using namespace pumice;

static std::optional<Device> sharedDevice;

const Device &test::device() {
  if (!sharedDevice)
    sharedDevice = must(Device::open({.validate = true}));
  return *sharedDevice;
}

int main(int argc, char **argv) {
  testing::InitGoogleTest(&argc, argv);
  int status = RUN_ALL_TESTS();
  // Before the driver's and the layer's own static destructors run.
  sharedDevice.reset();
  return status;
}
