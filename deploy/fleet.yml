# Installs edge-profiler on every board, copies your models, measures on all boards at once and
# gathers one JSON file from each. docs/fleet.md explains the variables.
#
#   ansible-playbook -i boards.ini deploy/fleet.yml -e edge_models=$PWD/models
#   edge import results/*.json
- name: Profile a fleet
  hosts: all
  gather_facts: false
  vars:
    checkout: "{{ playbook_dir | dirname }}"
    source_on_board: /usr/local/src/edge-profiler
    # Ansible would take a relative path from this file's folder.
    working_dir: "{{ lookup('env', 'PWD') }}"
    time_limit_s: "{{ (edge_timeout_minutes | default(120) | float * 60) | int }}"

  tasks:
    - name: Find the boards that answer, and who we are on them
      ansible.builtin.command: id -un
      register: login
      changed_when: false
      tags: always

    - name: Install
      tags: install
      block:
        - name: Make a file for the source
          ansible.builtin.tempfile:
            suffix: .tar.gz
          register: archive
          delegate_to: localhost
          become: false
          run_once: true
          changed_when: false

        - name: Pack the source
          ansible.builtin.command:
            cmd: >-
              tar -czf {{ archive.path | quote }} --exclude=__pycache__ LICENSE README.md
              bench_configs edge install.sh profiles pyproject.toml setup.cfg systemd
            chdir: "{{ checkout }}"
          delegate_to: localhost
          become: false
          run_once: true
          changed_when: false

        - name: Clear the last copy of the source
          ansible.builtin.file:
            path: "{{ source_on_board }}"
            state: "{{ item }}"
            mode: "755"
          loop: [absent, directory]
          become: true
          changed_when: false

        - name: Copy the source
          ansible.builtin.unarchive:
            src: "{{ archive.path }}"
            dest: "{{ source_on_board }}"
            extra_opts: [--no-same-owner, --no-same-permissions]
          become: true
          changed_when: false

        - name: Run install.sh
          ansible.builtin.command: >-
            bash {{ source_on_board }}/install.sh --user {{ login.stdout | quote }}
            {{ '--openvino' if edge_openvino | default(false) | bool else '' }}
            {{ edge_install | default('') }}
          become: true
          register: installer
          changed_when: "'Nothing to change.' not in installer.stdout_lines"

        - name: Log in again, as a member of the group edge
          ansible.builtin.meta: reset_connection

      always:
        - name: Delete the packed source
          ansible.builtin.file:
            path: "{{ archive.path }}"
            state: absent
          delegate_to: localhost
          become: false
          run_once: true
          changed_when: false

    - name: Publish the metrics
      tags: install
      when: edge_node_exporter | default(false) | bool
      become: true
      block:
        - name: Look for node_exporter
          ansible.builtin.stat:
            path: /usr/bin/prometheus-node-exporter
          register: node_exporter

        - name: Install node_exporter
          ansible.builtin.apt:
            name: prometheus-node-exporter
            install_recommends: false
            update_cache: true # an image's lists name files that the mirrors no longer have
          when: not node_exporter.stat.exists

        - name: Link the metrics into node_exporter's folder
          ansible.builtin.file:
            src: /var/lib/edge/metrics/{{ item }}
            dest: /var/lib/prometheus/node-exporter/{{ item }}
            state: link
            force: true # the first run makes the file
            follow: false
          loop: [edge_board.prom, edge_runs.prom]

    # Not as root: any member of the group can put a link in this folder.
    - name: Copy the models
      ansible.builtin.copy:
        src: "{{ [working_dir, edge_models | expanduser] | path_join }}/"
        dest: /var/lib/edge/models/
        mode: "664"
        directory_mode: "2775"
      when: edge_models is defined
      tags: models

    - name: Copy the suites
      ansible.builtin.copy:
        src: "{{ [working_dir, edge_suites | expanduser] | path_join }}/"
        dest: /etc/edge/suites/
        mode: "644"
      become: true
      when: edge_suites is defined
      tags: models

    - name: Measure
      tags: run
      block:
        # Without waiting, so that all boards run together however few forks Ansible has.
        - name: Start the run
          ansible.builtin.shell: >-
            exec /usr/local/bin/edge run {{ edge_run | default('starter models --name fleet') }}
            --json > ~/.edge-fleet.json
          async: "{{ time_limit_s }}"
          poll: 0
          register: job

        - name: Wait for the run
          ansible.builtin.async_status:
            jid: "{{ job.ansible_job_id }}"
          register: run
          until: run.finished
          delay: 10
          retries: "{{ time_limit_s | int // 10 + 2 }}"
          # A failed or spoiled row still leaves a document, which is worth having.
          failed_when: run.finished and not 'rc' in run

        - name: Look for the document
          ansible.builtin.stat:
            path: ~/.edge-fleet.json
          register: document

        - name: Gather the document
          ansible.builtin.fetch:
            src: "{{ document.stat.path }}"
            dest: >-
              {{ [working_dir, edge_results | default('results') | expanduser,
                  inventory_hostname ~ '.json'] | path_join }}
            flat: true
          when: document.stat.size > 0

        - name: Name the boards whose run went wrong
          ansible.builtin.fail:
            msg: "edge run exited with {{ run.rc }}. {{ run.stderr_lines[-5:] | join(' ') }}"
          when: run.rc != 0
