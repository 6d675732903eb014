# A running qsmd is never restarted: do that one member at a time, as docs/guides/upgrade.md describes.
- name: List the sources of packages
  ansible.builtin.command: apt-cache policy
  register: qsm_sources
  changed_when: false
  check_mode: false

- name: Add bookworm-backports, which has the libraft that qsm needs
  ansible.builtin.copy:
    content: "deb {{ qsm_mirror }} bookworm-backports main\n"
    dest: /etc/apt/sources.list.d/bookworm-backports.list
    mode: "0644"
    force: false
  when: ansible_distribution_release == "bookworm" and "bookworm-backports" not in qsm_sources.stdout

- name: Install libraft from there
  ansible.builtin.apt:
    name: libraft0>=0.22.1
    default_release: bookworm-backports
    update_cache: true
  when: ansible_distribution_release == "bookworm"

- name: Copy the package
  ansible.builtin.copy:
    src: "{{ qsm_package }}"
    dest: /var/cache/qsm.deb
    mode: "0644"

- name: Install the package
  ansible.builtin.apt:
    deb: /var/cache/qsm.deb

- name: Create the directory of settings
  ansible.builtin.file:
    path: /etc/qsm
    state: directory
    mode: "0700"

- name: Copy the keys
  ansible.builtin.copy:
    src: "{{ qsm_keys }}/{{ item }}"
    dest: /etc/qsm/{{ item }}
    mode: "0600"
  loop: [cluster.key, sa.key]
  diff: false

- name: Write the settings
  ansible.builtin.template:
    src: qsmd.conf.j2
    dest: /etc/qsm/qsmd.conf
    mode: "0600"
    validate: qsmd --check --config %s

- name: Start the member
  ansible.builtin.systemd:
    name: qsmd
    enabled: true
    state: started
  when: qsm_start | bool

- name: Wait for a quorum
  ansible.builtin.command: qsmctl status --json
  register: qsm_status
  until: qsm_status.rc == 0 and (qsm_status.stdout | from_json).quorum
  retries: 30
  delay: 2
  changed_when: false
  when: qsm_start | bool
