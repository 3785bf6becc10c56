# Every parameter of the node, at its default. Copy this file, edit it, and pass it as params_file.
/**:
  ros__parameters:
    # A Hugging Face model name or a folder. Empty means the memory's own, or
    # HuggingFaceTB/SmolVLM2-500M-Video-Instruct.
    model: ""

    # The SigLIP 2 model that makes keyframes searchable, as a name or a folder, or none. Empty means the
    # memory's own, or google/siglip2-base-patch16-224.
    glance_model: ""

    # The DETR model that proposes things, as a name or a folder, or none. Empty means
    # facebook/detr-resnet-50.
    detector_model: ""

    # Read signs, labels and barcodes.
    read_text: true

    # A profile made by `shallowstream calibrate`. Empty finds the model's own.
    profile: ""

    # An OpenAI-compatible server that writes the answers, such as http://localhost:8000/v1. Pictures are sent
    # to it. Its key comes from SHALLOWSTREAM_ANSWERER_KEY, and OpenAI's own from OPENAI_API_KEY. Empty uses
    # the local model.
    answerer_url: ""

    # The name of the vision model on that server.
    answerer_model: ""

    # auto, cpu, cuda or cuda:N.
    device: "auto"

    # CPU threads for the model. 0 means one for each core. From 0 to 256.
    threads: 0

    # The share of the cores past which the node's shallow prefill waits. Questions and glances never wait for
    # it. From 0 to 1.
    cpu_share: 0.5

    # Which keyframes get the shallow prefill: all, lazy (none of them), or auto (all on a GPU; on a CPU each
    # distinct view, and the rest in the node's spare time).
    prefill: "auto"

    # Turn off the tower's and the decoder's approximations.
    exact: false

    # default, or fast, which indexes sooner and answers less well.
    preset: "default"

    # Earlier keyframes that a frame attends to while indexed. -1 means the profile's choice. From -1 to 128.
    context_frames: -1

    # The memory's folder. Empty means, for the node, one of its own under ~/.ros/shallowstream, and for the
    # library, one that is erased at exit.
    memory_dir: ""

    # The name of the robot or recording, which is kept with its keyframes. Empty means the node's namespace,
    # or the recording's name.
    source: ""

    # The memory's size budget in MiB, which the memory keeps. One below its size is refused. 0 means the
    # memory's own, or else one that follows the free disk and the RAM. From 0 to 1000000000.
    max_size_mb: 0.0

    # What happens at the size budget: thin (old history thins), stop, or auto (a node thins, and the indexing
    # of a recording stops).
    when_full: "auto"

    # Camera topics, raw, compressed or H.264.
    image_topics: ["image_raw"]

    # Depth images or PointCloud2 topics, which give things their positions. A bag's are found without this.
    depth_topics: [""]

    # vision_msgs/Detection2DArray topics of the robot's own detector, which takes the place of
    # detector_model. A bag's are found without this, unless it is none.
    detection_topics: [""]

    # The metres in one unit of a depth topic: TOPIC=0.00025, or 0.00025 for every image. Empty follows REP
    # 118: whole numbers are millimetres, and floats are metres.
    depth_unit: [""]

    # Degrees clockwise that turn a camera upright: TOPIC=90, or 90 for every camera. Empty takes them from
    # tf.
    rotation: [""]

    # The axes of the frame that a camera or depth topic names: optical (z forward) or body (x forward), as
    # TOPIC=body, or body for every topic. Empty decides from tf.
    camera_axes: [""]

    # An Odometry, PoseStamped or PoseWithCovarianceStamped topic. Empty uses tf.
    pose_topic: ""

    # The tf topic, whose fixed transforms are on the same name with _static. Empty takes the nearest in the
    # camera's namespace or the node's, and else /tf.
    tf_topic: ""

    # A nav_msgs/Path of the robot's optimised past poses, which keyframes then follow.
    trajectory_topic: ""

    # The fixed frame, whose poses outlast a restart.
    map_frame: "map"

    # The name of the map that the robot is in. What was seen in another gives no goal. Empty means the
    # memory's last, at first default; new means another at each start.
    map_id: ""

    # The robot's frame in tf. Left at base_link, it is the frame that carries each camera.
    base_frame: "base_link"

    # The most keyframes a second from one camera. From 0.001 to 60.
    max_rate: 1.0

    # Keyframes of one camera that may wait. Past it the oldest is dropped. From 1 to 256.
    queue_length: 8

    # Seconds from capture to indexed past which diagnostics warn. From 0.01 to 3600.
    lag_budget: 5.0

    # Frames shown to the model, where a question does not say. From 1 to 16.
    max_evidence: 3

    # The longest answer in tokens, where a question does not say. From 1 to 1024.
    max_tokens: 64

    # Seconds that a request may take, where it does not say. From 0.01 to 3600.
    timeout: 60.0

    # Requests of one kind that may be in hand. Any more get BUSY. From 1 to 256.
    max_requests: 8

    # Keyframes that a search scores exactly. 0 scores them all. From 0 to 1000000.
    search_budget: 512

    # What other computers may do: none (ROS traffic stays on this machine), read (they may send frames and
    # ask, and nobody may erase or lower what is kept) or write (they may do everything).
    remote_access: "none"

    # Configure and activate the node without a lifecycle manager.
    autostart: true
