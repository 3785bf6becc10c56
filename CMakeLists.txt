cmake_minimum_required(VERSION 3.20)
project(shallowstream_ros)

include(cmake/include_folders.cmake)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(action_msgs REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Alert.msg
  msg/Answer.msg
  msg/Camera.msg
  msg/Change.msg
  msg/Evidence.msg
  msg/Gap.msg
  msg/Level.msg
  msg/NamedPlace.msg
  msg/Round.msg
  msg/Scope.msg
  msg/Sighting.msg
  msg/Status.msg
  msg/Thing.msg
  msg/Timing.msg
  msg/Waypoint.msg
  srv/Changes.srv
  srv/Find.srv
  srv/Forget.srv
  srv/GetImage.srv
  srv/Overview.srv
  srv/Place.srv
  srv/Query.srv
  srv/Rounds.srv
  srv/Route.srv
  srv/Search.srv
  srv/Teach.srv
  srv/Thin.srv
  srv/Things.srv
  srv/WaitUntilIndexed.srv
  srv/Watch.srv
  action/Ask.action
  DEPENDENCIES action_msgs builtin_interfaces geometry_msgs sensor_msgs std_msgs
)

include(cmake/executables.cmake)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME})

ament_export_dependencies(rosidl_default_runtime)
ament_package()

# The generator has already claimed this Python package, so ament_python_install_package would
# clash. The sources are laid over the generated code instead. That comes last, because from Lyrical
# on ament_package() installs the generated code, with an empty __init__.py.
ament_get_python_install_dir(python_dir)
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${python_dir}/${PROJECT_NAME}
  PATTERN "__pycache__" EXCLUDE
  PATTERN "*.pyc" EXCLUDE
)
